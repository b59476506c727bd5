# shellcheck shell=bash
# Installs packages from conda-forge: with micromamba if the machine has it, and else with py-rattler from PyPI,
# which is kept in $scratch for the length of one run.
: "${scratch:?}"

# The command that runs a Python which has py-rattler, and the arguments that make it run pip.
rattler_python=()
run_pip=(-m pip)

# Prints the path of the system's own python3, if it can run pip and py-rattler.
find_system_python() {
  local python
  python=$(PATH=${PATH##*"$REPRISE_DEPS/lint/bin:"} command -v python3) || return 1
  "$python" -c 'import pip, ssl, sys; sys.exit(sys.version_info < (3, 10))' 2>/dev/null && echo "$python"
}

unpack_python() {
  local root=$scratch/python minimal version libraries pip_wheel
  update_apt_lists
  minimal=$(apt_dependency python3-minimal 'python3\.[0-9]*-minimal')
  version=${minimal%-minimal}
  say "Unpacking $version and pip from apt"
  unpack_packages_with_dependencies "$root" "$minimal" "lib$minimal" "lib$version-stdlib" python3-pip-whl ca-certificates

  libraries=$(uname -m)-linux-gnu
  pip_wheel=$(echo "$root"/usr/share/python-wheels/pip-*.whl)
  rattler_python=(env "LD_LIBRARY_PATH=$root/usr/lib/$libraries:$root/lib/$libraries"
    "PYTHONPATH=$scratch/rattler:$pip_wheel")
  if [[ ! -f /etc/ssl/certs/ca-certificates.crt ]]; then
    cat "$root"/usr/share/ca-certificates/mozilla/*.crt >"$root/authorities.pem"
    local authorities=${SSL_CERT_FILE:-$root/authorities.pem}
    rattler_python+=("SSL_CERT_FILE=$authorities" "PIP_CERT=${PIP_CERT:-$authorities}")
    # Debian's pip opens the system's bundle as it starts, whatever it is told to use.
    run_pip=(-c 'import os, runpy, pip._vendor.certifi as certifi
certifi.where = lambda: os.environ["PIP_CERT"]
runpy.run_module("pip", run_name="__main__")')
  fi
  rattler_python+=("$root/usr/bin/$version")
}

install_rattler() {
  local python
  if python=$(find_system_python); then
    rattler_python=(env "PYTHONPATH=$scratch/rattler" "$python")
  else
    unpack_python
  fi
  say "There is no micromamba, so py-rattler will install from conda-forge"
  "${rattler_python[@]}" "${run_pip[@]}" install --disable-pip-version-check --only-binary :all: \
    --target "$scratch/rattler" --requirement "$REPRISE_ROOT/tools/deps/bootstrap.txt"
}

# install_conda_packages FOLDER NAME: installs the pins of tools/deps/NAME.txt.
install_conda_packages() {
  local specs
  mapfile -t specs < <(pins "$2")
  if command -v micromamba >/dev/null; then
    micromamba create --yes --prefix "$1" --override-channels --channel conda-forge "${specs[@]}"
  else
    ((${#rattler_python[@]} > 0)) || install_rattler
    "${rattler_python[@]}" "$REPRISE_ROOT/tools/deps/install_with_rattler.py" "$1" "${specs[@]}"
  fi
}
