# Installs what the tests and the linters need, at pinned versions, into a cache
# outside the repository. scripts/test and scripts/lint source this file.

export PERCH_TEST_CACHE="${PERCH_TEST_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/perch-test}"

missing() {
  echo "$0: $*" >&2
  exit 1
}

command -v go >/dev/null || missing "Go 1.26 or later must be on PATH"

# conda_tool NAME SPEC installs a package of conda-forge into the cache's folder NAME.
conda_tool() {
  local prefix="$PERCH_TEST_CACHE/$1" conda
  [ "$(cat "$prefix/.spec" 2>/dev/null)" = "$2" ] && return
  conda=$(command -v micromamba || command -v mamba || command -v conda) ||
    missing "micromamba, mamba or conda must be on PATH, to fetch $2 from conda-forge"
  echo "Installing $2"
  rm -rf "$prefix"
  MAMBA_ROOT_PREFIX="$PERCH_TEST_CACHE/mamba" \
    "$conda" create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge "$2" >/dev/null
  echo "$2" >"$prefix/.spec"
}

# npm_tools installs the packages of scripts/npm, and the Node that they need.
npm_tools() {
  conda_tool node 'nodejs=22'
  export PATH="$PERCH_TEST_CACHE/node/bin:$PATH"
  local dir="$PERCH_TEST_CACHE/npm"
  cmp -s scripts/npm/package-lock.json "$dir/installed.json" && return
  echo "Installing the npm packages"
  mkdir -p "$dir"
  cp scripts/npm/package*.json "$dir"
  (cd "$dir" && npm ci --ignore-scripts --no-audit --no-fund --loglevel=error >/dev/null)
  cp scripts/npm/package-lock.json "$dir/installed.json"
}

# python_tools NAME installs the packages of scripts/python/NAME.txt into the cache's folder python-NAME.
python_tools() {
  conda_tool python 'python=3.12'
  local prefix="$PERCH_TEST_CACHE/python-$1" pins="scripts/python/$1.txt"
  cmp -s "$pins" "$prefix/installed.txt" && return
  echo "Installing the Python packages of $pins"
  "$PERCH_TEST_CACHE/python/bin/python" -m venv --clear "$prefix"
  "$prefix/bin/python" -m pip install --quiet --disable-pip-version-check --no-deps --requirement "$pins"
  cp "$pins" "$prefix/installed.txt"
}

# system_tools installs what conda-forge lacks: a browser, and a software Vulkan driver.
system_tools() {
  local wanted=()
  command -v chromium >/dev/null || command -v chromium-browser >/dev/null || command -v google-chrome >/dev/null || wanted+=(chromium)
  command -v vulkaninfo >/dev/null || wanted+=(vulkan-tools)
  compgen -G '/usr/share/vulkan/icd.d/lvp_icd*.json' >/dev/null || wanted+=(mesa-vulkan-drivers)
  [ ${#wanted[@]} -eq 0 ] && return
  if [ "$(id -u)" -ne 0 ] || ! command -v apt-get >/dev/null; then
    missing "these packages are missing; on Debian, run: sudo apt-get install ${wanted[*]}"
  fi
  echo "Installing ${wanted[*]}"
  apt-get update -qq
  DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${wanted[@]}" >/dev/null
}
