# Sourced by ./start and ./check, in the checkout.

# install NAME PIP-ARGUMENTS...: puts the project in .venv. Does nothing if the last install
# under this name was made from the same project files, in the same place.
install() {
    local stamp=".venv/installed-$1" python="${PYTHON:-python3}" wanted
    shift
    wanted="$PWD $* $(cat pyproject.toml setup.py | cksum)"
    if [ -x .venv/bin/python ] && [ "$(cat "$stamp" 2>/dev/null)" = "$wanted" ]; then
        return
    fi
    if ! .venv/bin/python -m pip --version >/dev/null 2>&1; then
        if ! "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))'; then
            echo "nblab needs Python 3.11 or later. Name one: PYTHON=python3.12 $0" >&2
            exit 1
        fi
        "$python" -m venv .venv
    fi
    echo "Installing into .venv. The first time, this takes a few minutes."
    .venv/bin/python -m pip install -qq 'pip>=25.1' # The first to read dependency groups.
    .venv/bin/python -m pip install -qq --editable '.[all]' "$@"
    echo "$wanted" >"$stamp"
}
