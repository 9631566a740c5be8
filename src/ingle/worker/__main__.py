from ingle.backends.choice import open_model
from ingle.worker.process import main

main(open_model)
