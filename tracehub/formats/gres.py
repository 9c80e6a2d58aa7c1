"""Slurm's ways of asking for GPUs, which workflow engines pass on as written."""

import re

_GRES = re.compile(r"(?:^|,)(?:gres[:/])?gpu(?::[\w.-]{1,100}?)??(?:[:=](\d{1,6}))?(?=,|\(|$)")
_OPTION = re.compile(r"(?:--(gres|gpus|gpus-per-node)[= ]+|(?<![\w-])-G ?)['\"]?([\w:,./=-]{1,500})")


def gpus_in_gres(gres: str) -> float | None:
    """From a list such as `gpu`, `gpu:2` or `gpu:a100:2,tmp:10G`."""
    return float(sum(int(count or 1) for count in _GRES.findall(gres))) or None


def gpus_by_type(text: str) -> float | None:
    """From the value of `--gpus`: `2`, or `a100:2`."""
    return gpus_in_gres(",".join(f"gpu:{each}" for each in text.split(",") if each))


def gpus_in_options(options: str) -> float | None:
    counts = (
        gpus_in_gres(value) if name == "gres" else gpus_by_type(value)
        for name, value in (_OPTION.findall(options) if "gpu" in options or "-G" in options else ())
    )
    return next(filter(None, counts), None)
