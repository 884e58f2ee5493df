#!/bin/bash
# Builds the image with buildah, then analyses a simulated study in it and has an empty input refused.
# It needs no container engine and no image registry: only root, buildah and debootstrap.
#
# sudo container/check.sh [cpu|gpu] [IMAGE.tar]    IMAGE.tar keeps an image that has passed, for `docker load`.
set -euo pipefail

device=${1:-cpu}
repository=$(cd "$(dirname "$0")/.." && pwd)
work=$(mktemp -d)
trap 'rm -rf --one-file-system "$work"' EXIT
user=4321:4321  # Has no account in the image.

buildah() { BUILDAH_ISOLATION=chroot command buildah --root "$work/images" --runroot "$work/run" --storage-driver vfs "$@"; }
fail() { echo "FAILED: $*" >&2; exit 1; }

build() {
    debootstrap --variant=minbase trixie "$work/debian"
    install -d "$work/debian/usr/local/share"
    cp -r /usr/local/share/ca-certificates "$work/debian/usr/local/share"  # For a site that inspects TLS.
    rm "$work"/debian/var/cache/apt/archives/*.deb
    local base
    base=$(buildah from scratch)
    buildah add --quiet "$base" "$work/debian" /
    buildah config --env PATH=/usr/sbin:/usr/bin "$base"
    buildah commit --quiet --rm "$base" debian-base
    buildah bud --build-arg BASE=localhost/debian-base --build-arg DEVICE="$device" --tag polarwall "$repository"
}

# inside INPUT OUTPUT COMMAND...: as a user who is not root, with read-only input and no network.
inside() {
    install -d -o "${user%:*}" "$2"
    unshare --net bash -c 'buildah "$@"' - run --user "$user" \
        --volume "$1:/var/holoscan/input:ro" --volume "$2:/var/holoscan/output" "$container" -- "${@:3}"
}

build
export work && export -f buildah
container=$(buildah from localhost/polarwall)
entrypoint=$(buildah inspect --format '{{index .OCIv1.Config.Entrypoint 0}}' "$container")
install -d "$work/empty"

inside "$work/empty" "$work/simulated" polarwall simulate -o output --seed 1
study=$(echo "$work"/simulated/*/dicom)
inside "$study" "$work/results" "$entrypoint"
inside "$study" "$work/expected" polarwall analyze input -o output
diff "$work"/{results,expected}/results.json || fail "The application's results differ from the command line's."
[[ -s $work/results/dicom/seg.dcm && -s $work/results/dicom/sr.dcm ]] || fail "The SEG or the SR is missing."

status=0
inside "$work/empty" "$work/refused" "$entrypoint" || status=$?
[[ $status == 3 ]] || fail "An empty input ended with status $status."
[[ -z $(ls -A "$work/refused") ]] || fail "A refusal left files in the output."

inside "$work/empty" "$work/refused" "$entrypoint" show
if [[ -n ${2:-} ]]; then
    buildah push --quiet localhost/polarwall "docker-archive:$2:polarwall:$device"
fi
echo "The $device image passed."
