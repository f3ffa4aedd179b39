#!/usr/bin/env bash
# bare_system.sh WHEEL DEB PIP: as root, installs and runs both in a new Debian 12 with only Python.
set -euo pipefail
readonly WHEEL=$1 DEB=$2 PIP=$3
root=$(mktemp -d)
chmod 755 "$root"
trap 'rm -rf --one-file-system "$root"' EXIT

# The mount of /proc ends with the command.
inside() {
  unshare --mount --pid --fork --mount-proc="$root/proc" chroot "$root" \
    env -i -C /root PATH=/root/venv/bin:/usr/sbin:/usr/bin DEBIAN_FRONTEND=noninteractive "$@"
}

debootstrap --variant=minbase --include=python3-venv bookworm "$root" >/dev/null
# Packages are fetched out here, with this machine's settings.
start=$SECONDS
"$PIP" download --quiet --disable-pip-version-check --no-cache-dir --only-binary :all: \
  --python-version 3.11 --dest "$root/root/wheels" "$WHEEL"
echo "Fetching the wheel's dependencies took $((SECONDS - start)) s"
cp "$DEB" "$(dirname "${BASH_SOURCE[0]}")/top_ten.py" "$root/root"
awk 'BEGIN {
  print "user,item,rating"
  for (row = 0; row < 100000; row++) {
    item = int(2000 * rand() ^ 2)
    print int(1000 * rand()) "," item "," 1 + item % 3 + int(3 * rand())
  }
}' >"$root/root/log.csv"
replay=(replay --task user --item item --label rating)

inside python3 -m venv venv
start=$SECONDS
inside pip install --quiet --no-index --find-links wheels "wheels/$(basename "$WHEEL")"
installed=$SECONDS
inside python top_ten.py log.csv
echo "From pip install to a top ten of 100,000 rows: $((SECONDS - start)) s, $((installed - start)) of them in pip"
inside python -c 'import pandas; pandas.read_csv("log.csv").to_parquet("log.parquet")'
inside priorstream "${replay[@]}" log.parquet --data-dir state >/dev/null
inside python -c 'import priorstream; assert priorstream.Engine("state").stats().models[0].rows == 100000'
inside python -c 'import priorstream
with priorstream.local() as client: client.create_model()'
echo "The wheel: $(inside priorstream --version)"

inside apt-get update --quiet >/dev/null
inside apt-get install --quiet --yes --no-install-recommends "./$(basename "$DEB")" >/dev/null
inside /usr/bin/priorstream "${replay[@]}" log.csv >/dev/null
inside /usr/bin/python3 -c 'import ctypes
library, engine = ctypes.CDLL("libpriorstream.so.1"), ctypes.c_void_p()
assert library.priorstream_open(None, ctypes.byref(engine), None) == 0
assert library.priorstream_close(engine, None) == 0'
echo "The Debian package: $(inside /usr/bin/priorstream --version)"
