import tarfile

import pytest

from nblab.worlds import jazz


@pytest.fixture(scope="session")
def corpus(shared, tmp_path_factory):
    """The 300 licks that RBM-Provisor learned from."""
    folder = tmp_path_factory.mktemp("licks")
    with tarfile.open(shared / "jazz" / "licks.tar.gz") as archive:
        for member in archive:
            if member.isfile():
                name = member.name.rpartition("/")[2]
                (folder / name).write_bytes(archive.extractfile(member).read())
    return jazz.read(folder)
