import os

from ingle.backends.choice import open_model
from ingle.worker.process import main

# The server fetches all files. No library, and no model's own code, is to ask the hub for more.
os.environ["HF_HUB_OFFLINE"] = "1"
main(open_model)
