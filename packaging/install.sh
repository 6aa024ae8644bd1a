#!/bin/sh
# Usage: install.sh [PREFIX]
# Checks the unpacked archive against its SHA256SUMS, then copies it to PREFIX, or /usr/local.
set -eu

prefix=${1-/usr/local}
case $#:$prefix in
[01]: | [01]:-*) echo "usage: install.sh [PREFIX]" >&2 && exit 2 ;;
[01]:/*) ;;
[01]:*) prefix=$PWD/$prefix ;;
*) echo "usage: install.sh [PREFIX]" >&2 && exit 2 ;;
esac
CDPATH='' cd -- "$(dirname -- "$0")"

if ! sha256sum --check --strict --quiet SHA256SUMS; then
    echo "install.sh: the files do not match their checksums, so nothing was installed" >&2
    exit 1
fi
while read -r _ file; do
    case $file in
    install.sh) continue ;;
    bin/*) mode=755 ;;
    *) mode=644 ;;
    esac
    # By renaming, so that a hook which fires during an upgrade never runs half a binary.
    install -D -m "$mode" "$file" "$prefix/$file.new"
    mv -f "$prefix/$file.new" "$prefix/$file"
done <SHA256SUMS
echo "Installed $prefix/bin/buckler. Check it with: buckler doctor"
