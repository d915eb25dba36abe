#!/bin/sh
# Usage: make-certificates.sh FOLDER
# Writes ca.crt, tls.crt and tls.key for one Dask cluster, unless those there are good for another month.
# The authority's key is thrown away, so nobody can add a member later.
set -eu
umask 077
mkdir -p "${1:?Name the folder for the certificates}"
cd "$1"
if [ -f tls.crt ] && openssl x509 -in tls.crt -noout -checkend 2592000 >/dev/null; then
    exit 0
fi
trap 'rm -f ca.key' EXIT

certificate() {
    openssl req -x509 -days 825 -nodes -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 "$@"
}
certificate -subj "/CN=distmodels authority" -keyout ca.key -out ca.crt \
    -addext "keyUsage=critical,keyCertSign"
certificate -subj "/CN=distmodels member" -keyout tls.key -out tls.crt -CA ca.crt -CAkey ca.key \
    -addext "basicConstraints=critical,CA:FALSE" -addext "extendedKeyUsage=serverAuth,clientAuth"
