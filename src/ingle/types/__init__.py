"""What crosses Ingle's layers: a `Request` goes in and `Event`s come out."""

from ingle.types.events import *
from ingle.types.models import *
from ingle.types.requests import *
from ingle.types.tasks import *
