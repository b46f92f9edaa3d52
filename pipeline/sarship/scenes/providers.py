"""What providers' file names, band names and tags say of their GeoTIFFs."""

import re
from collections import defaultdict
from typing import Any

from sarship.sentinel1 import polarisation_in, without_polarisation

TIFF = re.compile(r"(.*)\.tiff?", re.IGNORECASE)
ANGLE = r"(?:local_?|projected_?local_?)?(?:inc_?map|incidence(?:_?angle)?\w*|angle)"
# HyP3's, OPERA's and Sentinel Hub's other layers, and pictures of the scene.
OTHER_LAYER = (
    r"ls_map|rgb|dem|area|elevation|(?:data_?|shadow_?|water_?)?mask|number_of_looks|rtc_anf_\w+"
    r"|preview|thumb(?:nail)?|quick-?look|overview|browse"
)
LAYER_SUFFIX = re.compile(rf"(?:^|[_. -])(?:(?P<angle>{ANGLE})|{OTHER_LAYER})$", re.IGNORECASE)
# ESA numbers a product's images: ...-vv-...-001.tiff and ...-vh-...-002.tiff.
IMAGE_NUMBER = re.compile(r"(s1[a-z]-.*)-00\d(?=$|\D)", re.IGNORECASE)
HYP3 = r"_RTC\d\d_[A-Z]_"  # then g or s for gamma0 or sigma0, and p, d or a for the scale
# Patterns in the names of files and bands, and in tags as KEY=value. The first to say a thing wins.
CONVENTIONS: tuple[tuple[str, dict[str, Any]], ...] = (
    (r"(?<![a-z0-9])GF3[BC]?_", {"sensor": "gaofen3"}),
    (HYP3 + "g", {"is_gamma0": True}),
    (HYP3 + ".a", {"units": "amplitude"}),
    (HYP3, {"units": "sigma0", "is_gamma0": False, "thermal_noise": "removed"}),
    ("NOISE_CORRECTION_APPLIED=False", {"thermal_noise": "kept"}),
    ("OPERA_L2_RTC", {"units": "sigma0", "is_gamma0": True, "thermal_noise": "removed"}),
    (r"\.rtc\.tiff?\b", {"units": "sigma0", "is_gamma0": True}),  # the Planetary Computer's
    (r"_(tnr|NR)[_.]", {"thermal_noise": "removed"}),  # SNAP's suffixes
    (r"(?<![a-z])gamma[_ ]?(0|n[ao]ught)", {"is_gamma0": True}),
    (r"(?<![a-z])amplitude", {"units": "amplitude"}),
    (r"(?<![a-z])(power|linear)", {"units": "sigma0"}),
    (r"(?<![a-z])asc(ending)?(?![a-z])", {"ascending": True}),
    (r"(?<![a-z])desc(ending)?(?![a-z])", {"ascending": False}),
    ("OPERA_L2_RTC-S1", {"mode": "IW"}),
    *((rf"(S1[A-D][_-]|Sentinel-1_|(?<!\S)){mode}[_-]", {"mode": mode}) for mode in ("IW", "EW")),
    *((rf"S1[A-D][_-]S{beam}[_-]", {"mode": f"S{beam}"}) for beam in range(1, 7)),
)
TELLING_TAGS = re.compile(r"NOISE_CORRECTION_APPLIED|(ORBIT|PASS)(_DIRECTION)?$", re.IGNORECASE)
TIME_TAGS = (
    ("ZERO_DOPPLER_START_TIME", "ZERO_DOPPLER_END_TIME"),
    ("ACQUISITION_START_TIME", "ACQUISITION_STOP_TIME"),
)


def conventions(names: list[str], tags: dict[str, str]) -> dict[str, Any]:
    text = " ".join([*names, *(f"{k}={v}" for k, v in tags.items() if TELLING_TAGS.search(k))])
    said: dict[str, Any] = {}
    for pattern, facts in CONVENTIONS:
        if re.search(pattern, text, re.IGNORECASE):
            said = facts | said
    return said


def scene_files(files: list[str]) -> dict[str, list[str]]:
    """Each scene's TIFFs, under what their paths share: its polarisations, and then its angles."""
    scenes, layers = defaultdict(list), {}
    for file in files:
        if tiff := TIFF.fullmatch(file):
            folder, slash, stem = tiff[1].rpartition("/")
            key = without_polarisation(folder + slash + IMAGE_NUMBER.sub(r"\1", stem))
            if layer := LAYER_SUFFIX.search(key.rpartition("/")[2]):
                layers[file] = key, key.removesuffix(layer[0]), bool(layer["angle"])
            else:
                scenes[key].append(file)
    owners = list(scenes)
    for file, (key, start, is_angle) in layers.items():
        own = [owner for owner in owners if owner.startswith(start)]
        if not own or (polarisation_in(file) and start not in owners):
            scenes[key].append(file)  # a scene with a name such as north_area.tif
        elif is_angle and len(own) == 1:
            scenes[own[0]].append(file)
    return scenes


def is_angle_layer(name: str) -> bool:
    layer = LAYER_SUFFIX.search(name)
    return bool(layer and layer["angle"])
