"""A vocabulary in pure Python, whose tokens can be read at a glance."""

CHATML_MARKERS = ("<|im_start|>", "<|im_end|>")


class ByteVocabulary:
    """Ids 0 to 255 are bytes. Then come the `markers`, the `added` tokens and the `words`.

    Markers are control tokens. Added tokens are matched whole but shown as text, as `<think>` is
    in most models. Words are ordinary pieces (text or bytes), which `encode` never gives.
    `ends`, `bos` and `infill` name markers. The default end is `<|im_end|>`, else the last marker.
    """

    def __init__(
        self,
        markers=CHATML_MARKERS,
        *,
        added=(),
        words=(),
        ends=None,
        bos=None,
        infill=None,
        space_prefix=None,
    ):
        whole = (*markers, *added)
        self._pieces = [bytes([byte]) for byte in range(256)]
        self._pieces += [p.encode() if isinstance(p, str) else p for p in (*whole, *words)]
        self.size = len(self._pieces)
        self.added_tokens = {spelling: 256 + index for index, spelling in enumerate(whole)}
        self.control_tokens = frozenset(range(256, 256 + len(markers)))
        if ends is None:
            ends = ["<|im_end|>"] if "<|im_end|>" in markers else markers[-1:]
        self.end_tokens = frozenset(map(self.token, ends))
        self.eos = self.token(ends[0]) if ends else None
        self.bos = self.token(bos) if bos else None
        self.infill = tuple(map(self.token, infill)) if infill else None
        self.adds_bos = bos is not None
        self.template_owns_bos = False
        self.space_prefix = space_prefix
        self.strips_left = self.strips_right = frozenset()
        self.unknown = None

    def token(self, piece):
        return self._pieces.index(piece.encode() if isinstance(piece, str) else piece)

    def piece(self, token):
        return self._pieces[token]

    def encode(self, text):
        return list(text.encode())

    def decode(self, tokens):
        """The cells of an image are shown as `#`."""
        pieces = (self.piece(token) if token >= 0 else b"#" for token in tokens)
        return b"".join(pieces).decode(errors="replace")
