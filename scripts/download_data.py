"""Download the DynamICE paper's data, for the configs and scripts that need them, from their public repositories.

    python scripts/download_data.py ../shared/data

Each file is pinned to a commit and a checksum. The measurements are third parties' published results:
Lincoff et al. 2020 (doi:10.1038/s42004-020-0323-0) and doi:10.1021/acs.jpcb.0c02924, in repositories under the
MIT licence; a SAXS curve from ColabCALVADOS, under GPL-3.0; and example conformers from SPyCi-PDB, under Apache-2.0.
"""

import argparse
import hashlib
import sys
import urllib.request
from pathlib import Path

HOST = "https://raw.githubusercontent.com"
_XEISD = "Oufan75/X-EISD/79df80b3ee76dd37a30d784fed3d2e46ee5cd144/data"
_XEISD_EARLIER = "Oufan75/X-EISD/956393fdd74a6c99376b190f0a4d4272c79f380f/exp_data"
_FERRIE = (
    "jferrie3/AbInitioVO-and-FastFloppyTail/191e05ec225aa58edef404a47efee51b4c08928d/Analysis_Scripts/Data_Compiled"
)
_KULL = "KULL-Centre/ColabCALVADOS/518f2d4eb8e483f32e0a41ef6b27a9fcbc36b30a/data/SAXS"
_SPYCI = "julie-forman-kay-lab/SPyCi-PDB/afe9b85c005e66d6f25fcedc30775ec5ac06db26/example"
FILES = {  # below proteins/: the folder that it comes from, and its SHA-256
    "drksh3/xeisd/drksh3_JC.txt": (_XEISD, "480bf42e397a449a29a788c2597a3dc34e471d17005a7f60cd004cb03de3bab2"),
    "drksh3/xeisd/drksh3_noes.txt": (_XEISD, "ccaeb78c2cede9f99343353aa3ab62fef287ccd6d5bea1efedaf4d4416f6ad64"),
    "drksh3/xeisd/drksh3_pres.txt": (_XEISD, "c4d5c376b25314c5d40885872023d81873fece34031848eb25c2302a5b166096"),
    "drksh3/xeisd/drksh3_CS.txt": (_XEISD, "0b1ebe81b4493ec8ec8dc088fd8ce5f53b69c6b3d3d40131ea126d2708981f71"),
    "drksh3/xeisd/unfolded_saxs_exp.txt": (_XEISD, "263d73df7acff51586976ccc1c244542cefe786a5375f51533e51c1a7c709c05"),
    "asyn/xeisd/asyn_pres.txt": (_XEISD_EARLIER, "78630a4bf2a6c78f056948c7ab3247b88235460ade11854b063f6539a2615313"),
    "asyn/xeisd/asyn_efret.txt": (_XEISD_EARLIER, "1d83f2dd70643b32004d638489c4138b881ab6daac3a7ddd11e0adaceef664b0"),
    "asyn/xeisd/asyn_mod_CS.txt": (_XEISD_EARLIER, "e5b803b32f0126b1aced81feb8e075b89212007ccc3195bd0ed4e64147944b85"),
    "asyn/ferrie/Bax_3JHNHa.csv": (_FERRIE, "e38c3f884ea8ee6e2b861f43bebe191df379371638890746f1d1861ed4310287"),
    "asyn/kull/aSyn.dat": (_KULL, "e4461b0facc3ec243b9974b620cd58687a1538f895253f652b21fa02d335a22f"),
    "drksh3/pool/drksh3_csss_100.tar.xz": (_SPYCI, "6f879a5d62b6c75f45a39aa40fb673c325e42807814f0dedb4f83723bc27b331"),
}


def download(folder: Path, host: str = HOST) -> None:
    """Fetch what `folder` lacks. A file that is there already is checked, and never replaced."""
    for name, (source, checksum) in FILES.items():
        path = folder / "proteins" / name
        origin = path if path.exists() else f"{host}/{source}/{path.name}"
        try:
            with path.open("rb") if path.exists() else urllib.request.urlopen(origin, timeout=60) as file:
                content = file.read()
        except OSError as error:
            sys.exit(f"error: {origin}: {error}")
        if hashlib.sha256(content).hexdigest() != checksum:
            sys.exit(f"error: {origin}: the checksum differs from the published file's")
        if origin != path:
            path.parent.mkdir(parents=True, exist_ok=True)
            partial = path.with_name(f".partial-{path.name}")
            partial.write_bytes(content)
            partial.replace(path)
        print(path)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder to put proteins/ in")
    parser.add_argument("--host", default=HOST, help="a mirror with the same paths")
    args = parser.parse_args()
    download(args.data, args.host.rstrip("/"))
