# shellcheck shell=bash
# Unpacks the system's packages into a private folder. apt keeps its lists and downloads in $scratch, which the
# caller provides, so it needs no root.
: "${scratch:?}"

private_apt() {
  LC_ALL=C "$1" --config-file "$scratch/apt/config" "${@:2}"
}

update_apt_lists() {
  [[ ! -d $scratch/apt ]] || return 0
  command -v apt-get >/dev/null || die "this needs Debian or Ubuntu; docs/reference/building.md tells how to build elsewhere"
  mkdir -p "$scratch/apt/lists/partial" "$scratch/apt/cache/archives/partial"
  cat >"$scratch/apt/config" <<END
Dir::State::Lists "$scratch/apt/lists";
Dir::Cache "$scratch/apt/cache";
Debug::NoLocking "true";
APT::Sandbox::User "$(id -un)";
Acquire::Languages "none";
Acquire::Retries "3";
// The system's hooks write to its own folders.
#clear APT::Update::Pre-Invoke;
#clear APT::Update::Post-Invoke;
#clear APT::Update::Post-Invoke-Success;
#clear APT::Install::Pre-Invoke;
#clear APT::Install::Post-Invoke-Success;
END
  say "Reading apt's package lists"
  private_apt apt-get --quiet update || say "Some of apt's sources failed; going on with the others"
}

# apt_dependency PACKAGE PATTERN: the name of the package's dependency that matches, which varies between releases.
apt_dependency() {
  local name
  name=$(private_apt apt-cache depends "$1" | sed -n "s/^ *\(Pre\)\?Depends: \($2\)\$/\2/p" | head -n 1) || true
  [[ -n $name ]] || die "apt does not offer $1; is the network up, and on Ubuntu, is universe enabled?"
  echo "$name"
}

unpack_downloads() {
  local package
  for package in "$scratch"/apt/cache/archives/*.deb; do
    dpkg-deb --extract "$package" "$1"
    rm "$package"
  done
}

# unpack_packages FOLDER PACKAGE...
unpack_packages() {
  (cd "$scratch/apt/cache/archives" && private_apt apt-get --quiet download "${@:2}")
  unpack_downloads "$1"
}

# The same, with whatever they need that the system lacks.
unpack_packages_with_dependencies() {
  private_apt apt-get --quiet --yes --download-only --reinstall --no-install-recommends install "${@:2}"
  unpack_downloads "$1"
}
