#!/usr/bin/env bash
# Unpacks the upstream sources of a Debian package: fetch.sh PACKAGE FOLDER
# apt gets a list of sources and a state of its own in the current folder, so the system's are left as they are.
set -euo pipefail
package=$1 folder=$2

# shellcheck disable=SC2016 # The fields are apt's.
apt-get indextargets --format 'deb-src $(REPO_URI) $(RELEASE) main' 'Origin: Debian' 'Identifier: Packages' |
  sort --unique >sources.list
[[ -s sources.list ]] || {
  echo "apt knows no Debian mirror to fetch $package from; try apt-get update." >&2
  exit 1
}
mkdir -p lists/partial
apt=(apt-get --quiet -o "Dir::Etc::SourceList=$PWD/sources.list" -o Dir::Etc::SourceParts=-
  -o "Dir::State::Lists=$PWD/lists" -o "Dir::Cache=$PWD")
"${apt[@]}" update
"${apt[@]}" source --download-only --only-source "$package"
mkdir "$folder"
tar --extract --strip-components=1 --directory "$folder" --file ./*.orig.tar.?z
