"""Diffusion pipelines with tiny random weights, each with the parts of its published namesake."""

import json
import string

from tests.support.backends.models import tiny_folder

_OLD_ATTENTION = {"to_q": "query", "to_k": "key", "to_v": "value", "to_out.0": "proj_attn"}
_FLOW = {"use_dynamic_shifting": True}


def _clip_tokenizer(**options):
    """A token for each letter."""
    from transformers import CLIPTokenizer

    letters = [*string.ascii_lowercase, *string.digits, *"!,."]
    words = ["<|startoftext|>", "<|endoftext|>", *letters, *(f"{one}</w>" for one in letters)]
    vocabulary = {word: index for index, word in enumerate(words)}
    return CLIPTokenizer(vocabulary, [], model_max_length=77, **options)


def _clip(*, projects=False):
    from transformers import CLIPTextConfig, CLIPTextModel, CLIPTextModelWithProjection

    sizes = {"hidden_size": 16, "intermediate_size": 32, "projection_dim": 16, "vocab_size": 80}
    ids = {"bos_token_id": 0, "eos_token_id": 1, "pad_token_id": 1}
    config = CLIPTextConfig(
        num_hidden_layers=2, num_attention_heads=2, hidden_act="gelu", **sizes, **ids
    )
    return (CLIPTextModelWithProjection if projects else CLIPTextModel)(config)


def _t5(scratch):
    from transformers import AutoTokenizer, T5Config, T5EncoderModel

    tokenizer = AutoTokenizer.from_pretrained(tiny_folder(scratch), model_max_length=512)
    tokenizer.pad_token = tokenizer.eos_token
    sizes = {"d_model": 32, "d_kv": 8, "d_ff": 32, "num_layers": 1, "num_heads": 2}
    return T5EncoderModel(T5Config(vocab_size=len(tokenizer), **sizes)), tokenizer


def _vae(kind="AutoencoderKL", **options):
    """A latent for every 8 by 8 pixels."""
    import diffusers

    return getattr(diffusers, kind)(
        block_out_channels=(8,) * 4,
        down_block_types=("DownEncoderBlock2D",) * 4,
        up_block_types=("UpDecoderBlock2D",) * 4,
        layers_per_block=1,
        norm_num_groups=4,
        latent_channels=4,
        **options,
    )


def _unet(**options):
    from diffusers import UNet2DConditionModel

    return UNet2DConditionModel(
        sample_size=8,
        block_out_channels=(8, 16),
        down_block_types=("CrossAttnDownBlock2D", "DownBlock2D"),
        up_block_types=("UpBlock2D", "CrossAttnUpBlock2D"),
        layers_per_block=1,
        norm_num_groups=4,
        attention_head_dim=(2, 4),
        use_linear_projection=True,
        **{"cross_attention_dim": 16} | options,
    )


def _stable_diffusion_parts(**unet):
    from diffusers import DDIMScheduler

    scheduler = DDIMScheduler(
        beta_start=0.00085,
        beta_end=0.012,
        beta_schedule="scaled_linear",
        clip_sample=False,
        set_alpha_to_one=False,
        steps_offset=1,
        prediction_type="v_prediction",
    )
    return {
        "vae": _vae(),
        "text_encoder": _clip(),
        "tokenizer": _clip_tokenizer(pad_token="!"),
        "unet": _unet(upcast_attention=True, **unet),
        "scheduler": scheduler,
        "safety_checker": None,
        "feature_extractor": None,
        "requires_safety_checker": False,
    }


def _stable_diffusion_2_1(_scratch):
    from diffusers import StableDiffusionPipeline

    return StableDiffusionPipeline(**_stable_diffusion_parts())


def _with_safety_checker(_scratch):
    """As Stable Diffusion 1.5 has one. This one objects to everything."""
    from diffusers import StableDiffusionPipeline
    from diffusers.pipelines.stable_diffusion import StableDiffusionSafetyChecker
    from transformers import CLIPConfig, CLIPImageProcessor

    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_attention_heads": 2}
    tower = {"num_hidden_layers": 1, **sizes}
    checker = StableDiffusionSafetyChecker(CLIPConfig(text_config=tower, vision_config=tower))
    checker.concept_embeds_weights.fill_(-2)
    parts = {"safety_checker": checker, "feature_extractor": CLIPImageProcessor()}
    return StableDiffusionPipeline(**_stable_diffusion_parts() | parts)


def _instruct_pix2pix(_scratch):
    from diffusers import StableDiffusionInstructPix2PixPipeline

    return StableDiffusionInstructPix2PixPipeline(**_stable_diffusion_parts(in_channels=8))


def _inpainting(_scratch):
    from diffusers import StableDiffusionInpaintPipeline

    return StableDiffusionInpaintPipeline(**_stable_diffusion_parts(in_channels=9))


def _controlnet(_scratch):
    from diffusers import ControlNetModel, StableDiffusionControlNetPipeline

    parts = _stable_diffusion_parts()
    controlnet = ControlNetModel.from_unet(parts["unet"], conditioning_embedding_out_channels=(4,))
    return StableDiffusionControlNetPipeline(**parts, controlnet=controlnet)


def _unconditional(_scratch):
    from diffusers import DDPMPipeline, DDPMScheduler, UNet2DModel

    blocks = {"down_block_types": ("DownBlock2D",), "up_block_types": ("UpBlock2D",)}
    unet = UNet2DModel(8, block_out_channels=(8,), norm_num_groups=4, **blocks)
    return DDPMPipeline(unet, DDPMScheduler())


def _sdxl(_scratch):
    from diffusers import EulerAncestralDiscreteScheduler, StableDiffusionXLPipeline

    unet = _unet(
        cross_attention_dim=32,
        addition_embed_type="text_time",
        addition_time_embed_dim=4,
        projection_class_embeddings_input_dim=6 * 4 + 16,
    )
    encoders, tokenizers = (_clip(), _clip(projects=True)), (_clip_tokenizer(), _clip_tokenizer())
    # This scheduler draws new noise in each step.
    scheduler = EulerAncestralDiscreteScheduler(steps_offset=1)
    return StableDiffusionXLPipeline(_vae(), *encoders, *tokenizers, unet, scheduler)


def _stable_diffusion_3(scratch):
    import diffusers

    transformer = diffusers.SD3Transformer2DModel(
        sample_size=8,
        in_channels=4,
        out_channels=4,
        num_layers=1,
        attention_head_dim=16,
        num_attention_heads=2,
        joint_attention_dim=32,
        caption_projection_dim=32,
        pooled_projection_dim=32,
        pos_embed_max_size=8,
    )
    scheduler, vae = diffusers.FlowMatchEulerDiscreteScheduler(), _vae(shift_factor=0.1)
    clips = [part for _ in range(2) for part in (_clip(projects=True), _clip_tokenizer())]
    return diffusers.StableDiffusion3Pipeline(transformer, scheduler, vae, *clips, *_t5(scratch))


def _flux_1(scratch):
    from diffusers import FlowMatchEulerDiscreteScheduler, FluxPipeline, FluxTransformer2DModel

    transformer = FluxTransformer2DModel(
        in_channels=16,
        num_layers=1,
        num_single_layers=1,
        attention_head_dim=16,
        num_attention_heads=2,
        joint_attention_dim=32,
        pooled_projection_dim=16,
        guidance_embeds=True,
        axes_dims_rope=(4, 4, 8),
    )
    scheduler, vae = FlowMatchEulerDiscreteScheduler(**_FLOW), _vae(shift_factor=0.1)
    return FluxPipeline(scheduler, vae, _clip(), _clip_tokenizer(), *_t5(scratch), transformer)


def _flux_2_klein(scratch):
    from diffusers import (
        FlowMatchEulerDiscreteScheduler,
        Flux2KleinPipeline,
        Flux2Transformer2DModel,
    )
    from transformers import AutoTokenizer, Qwen3Config, Qwen3ForCausalLM

    tokenizer = AutoTokenizer.from_pretrained(tiny_folder(scratch))
    tokenizer.pad_token = tokenizer.eos_token
    tokenizer.chat_template = "user: {{ messages[0].content }}\nassistant:"
    # The pipeline reads the layers 9, 18 and 27.
    sizes = {"hidden_size": 8, "intermediate_size": 8, "head_dim": 8, "num_hidden_layers": 28}
    heads = {"num_attention_heads": 1, "num_key_value_heads": 1}
    config = Qwen3Config(vocab_size=len(tokenizer), tie_word_embeddings=True, **sizes, **heads)
    transformer = Flux2Transformer2DModel(
        in_channels=16,
        num_layers=1,
        num_single_layers=1,
        attention_head_dim=16,
        num_attention_heads=2,
        joint_attention_dim=3 * 8,
        axes_dims_rope=(4, 4, 4, 4),
        guidance_embeds=False,
    )
    scheduler, vae = FlowMatchEulerDiscreteScheduler(**_FLOW), _vae("AutoencoderKLFlux2")
    return Flux2KleinPipeline(
        scheduler, vae, Qwen3ForCausalLM(config), tokenizer, transformer, is_distilled=True
    )


KINDS = {
    "sd-2.1": _stable_diffusion_2_1,
    "safety-checker": _with_safety_checker,
    "sdxl": _sdxl,
    "sd-3": _stable_diffusion_3,
    "flux.1": _flux_1,
    "flux.2-klein": _flux_2_klein,
    "instruct-pix2pix": _instruct_pix2pix,
    "inpainting": _inpainting,
    "controlnet": _controlnet,
    "unconditional": _unconditional,
}


def tiny_pipeline(folder, kind, **saving):
    """Saves it in `folder / kind`."""
    import torch

    torch.set_num_threads(1)
    torch.manual_seed(0)
    KINDS[kind](folder / f"{kind}-tokenizer").save_pretrained(folder / kind, **saving)
    return folder / kind


def as_published_in_2022(folder):
    """Stable Diffusion's repos are older than today's names of their tensors and files."""
    from safetensors.torch import load_file, save_file

    for file in sorted(folder.glob("*/*.safetensors")):
        tensors = {}
        for name, tensor in load_file(file).items():
            if file.parent.name == "text_encoder":
                name = f"text_model.{name.removeprefix('text_model.')}"
            elif name.startswith("vision_model."):
                name = f"vision_model.vision_model.{name.replace('vision_model.', '')}"
            elif file.parent.name == "vae":
                for new, old in _OLD_ATTENTION.items():
                    name = name.replace(f".{new}.", f".{old}.")
            tensors[name] = tensor.half().clone()
        for suffix in (".safetensors", ".fp16.safetensors"):
            save_file(tensors, file.with_suffix(suffix), {"format": "pt"})
        file.with_suffix(".bin").write_bytes(b"pickled")
    (folder / "v2-1_768-ema-pruned.safetensors").write_bytes(b"for other programs")

    tokenizer = folder / "tokenizer" / "tokenizer.json"
    vocabulary = json.loads(tokenizer.read_text())["model"]["vocab"]
    tokenizer.with_name("vocab.json").write_text(json.dumps(vocabulary))
    tokenizer.with_name("merges.txt").write_text("#version: 0.2\n")
    tokenizer.unlink()

    (folder / "feature_extractor").mkdir(exist_ok=True)
    extractor = {"feature_extractor_type": "CLIPFeatureExtractor", "size": 224, "crop_size": 224}
    (folder / "feature_extractor" / "preprocessor_config.json").write_text(json.dumps(extractor))
    index = json.loads((folder / "model_index.json").read_text())
    index["feature_extractor"] = ["transformers", "CLIPImageProcessor"]
    del index["image_encoder"]
    (folder / "model_index.json").write_text(json.dumps(index))
    return folder


def painted_by_diffusers(folder, seed, *, kind=None, variant=None, **arguments):
    """What a user of the library gets."""
    import diffusers
    import torch

    task = "Image2Image" if "image" in arguments else "Text2Image"
    loader = getattr(diffusers, kind or f"AutoPipelineFor{task}")
    pipeline = loader.from_pretrained(folder, variant=variant, dtype=torch.float32)
    return pipeline(**arguments, generator=torch.Generator().manual_seed(seed)).images[0]
