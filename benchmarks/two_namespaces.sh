#!/usr/bin/env bash
# Runs a Portwright command with its ranks dealt out over two network namespaces that a veth pair joins, and prints
# the bytes that crossed it. Both namespaces are new, so the machine's own network is left alone.
# Usage: two_namespaces.sh portwright port heat.c --to mpi --keep all
set -euo pipefail
if [ -z "${IN_FIRST_NAMESPACE:-}" ]; then
    IN_FIRST_NAMESPACE=1 exec unshare --user --map-root-user --net --mount "$0" "$@"
fi
PATH=$PATH:/usr/sbin
folder=$(mktemp -d)
unshare --net sleep infinity &
second=$!
trap 'kill $second; rm -r "$folder"' EXIT
until [ "$(readlink /proc/$second/ns/net)" != "$(readlink /proc/$$/ns/net)" ]; do sleep 0.1; done

ip link add name wire type veth peer name wire netns $second
join() { echo "ip link set lo up && ip address add $1/24 dev wire && ip link set wire up"; }
sh -c "$(join 192.0.2.1)"
nsenter --net --target $second sh -c "$(join 192.0.2.2)"

# This stands in for ssh. UCX reads the interfaces from /sys, which must be the namespace's own.
cat >"$folder/enter" <<END
#!/bin/sh
while [ "\${1#-}" != "\$1" ]; do shift; done
[ "\$1" = 192.0.2.2 ] && target=$second || target=$$
shift
exec nsenter --net --target \$target unshare --mount sh -c "mount -t sysfs none /sys && exec \$*"
END
chmod +x "$folder/enter"
mount -t sysfs none /sys
until [ "$(cat /sys/class/net/wire/operstate)" = up ] && "$folder/enter" 192.0.2.2 grep -qx up /sys/class/net/wire/operstate; do
    sleep 0.1
done

# Over TCP, MPICH 4.0 can hang in MPI_Finalize if one rank disconnects while another still polls. A pause avoids that.
gcc -shared -fPIC -xc - -o "$folder/pause.so" <<'END'
#define _GNU_SOURCE
#include <dlfcn.h>
#include <unistd.h>
void *ucp_disconnect_nb(void *peer) {
  static int calls;
  if (!calls++) sleep(2);
  return ((void *(*)(void *))dlsym(RTLD_NEXT, "ucp_disconnect_nb"))(peer);
}
END

export UCX_TLS=tcp,self UCX_NET_DEVICES=wire MPIR_CVAR_NOLOCAL=1 PORTWRIGHT_CACHE=$folder/cache
"$@" --launcher "mpiexec -genv LD_PRELOAD $folder/pause.so -launcher ssh -launcher-exec $folder/enter -iface wire -hosts 192.0.2.1,192.0.2.2"
echo "Across the veth pair: $(cat /sys/class/net/wire/statistics/tx_bytes) bytes out, $(cat /sys/class/net/wire/statistics/rx_bytes) in"
