"""What `mlx.launch` tells a process through its variables. This imports no MLX."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from ingle.errors import SettingsError
from ingle.settings import Settings


@dataclass(frozen=True, slots=True)
class Launch:
    rank: int
    size: int
    transport: str
    """The name that `mlx.distributed` has for it."""
    leader: str
    """Rank 0's address."""
    port: int
    """Where rank 0 awaits the others, beside MLX's own ports."""
    pipeline: bool


def find_launch(variables: Mapping[str, str], settings: Settings) -> Launch | None:
    """None unless there are several ranks."""
    if variables.get("OMPI_COMM_WORLD_SIZE", "1") != "1":
        raise SettingsError(
            "Ingle cannot find rank 0 under MPI. Give mlx.launch --backend ring, jaccl or nccl."
        )
    if not variables.get("MLX_RANK"):
        return None
    try:
        rank = int(variables["MLX_RANK"])
        launch = Launch(rank, *_group(variables), settings.cluster_port, settings.pipeline)
        if not 0 <= launch.rank < launch.size:
            raise ValueError(f"MLX_RANK is {launch.rank}, and there are {launch.size} ranks")
    except (OSError, ValueError, LookupError, TypeError, AttributeError) as error:
        raise SettingsError(
            f"The MLX_* variables are not as mlx.launch sets them ({type(error).__name__}: "
            f"{error}). Unset MLX_RANK to run on one machine."
        ) from None
    return launch if launch.size > 1 else None


def _group(variables: Mapping[str, str]) -> tuple[int, str, str]:
    if coordinator := variables.get("MLX_JACCL_COORDINATOR"):
        devices = json.loads(Path(variables["MLX_IBV_DEVICES"]).read_text())
        return len(devices), "jaccl", _host(coordinator)
    if address := variables.get("NCCL_HOST_IP"):
        return int(variables["MLX_WORLD_SIZE"]), "nccl", address
    # For a single host the file is blank.
    hosts = json.loads(Path(variables["MLX_HOSTFILE"]).read_text().strip() or '[[""]]')
    return len(hosts), "ring", _host(hosts[0][0])


def _host(address: str) -> str:
    return address.rpartition(":")[0].strip("[]")
