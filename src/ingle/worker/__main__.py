from ingle.worker.backend import open_ggml
from ingle.worker.process import main

main(open_ggml)
