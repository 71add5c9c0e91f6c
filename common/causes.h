/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * Each cause's errno, name and text, for both the module and the library. The
 * includer provides the ioctl header, the errno values and snprintf().
 */
#ifndef RDMAREG_COMMON_CAUSES_H
#define RDMAREG_COMMON_CAUSES_H

/*
 * In a text, %v is the value, %x the value in hexadecimal, %r the value as the
 * reason of a refusal, and %l the limit. An errno of 0 means that the value is
 * the errno.
 */
struct rdmareg_cause_desc {
	int errnum;
	const char *name;
	const char *text;
};

#define CAUSE(id, errno_, name_, text_) \
	[RDMAREG_CAUSE_##id] = {        \
		.errnum = (errno_),     \
		.name = (name_),        \
		.text = (text_),        \
	}

#define RDMAREG_NO_DEVICE_TEXT \
	"there is no RDMA device here; give a container the host's network, or on the host run 'sudo rdma link add rxe0 type rxe netdev IFACE'"

static const struct rdmareg_cause_desc rdmareg_causes[] = {
	CAUSE(NONE, 0, "none", "no error"),
	CAUSE(UNKNOWN_COMMAND, ENOTTY, "unknown-command",
	      "the module has no ioctl %x; it may be older than this program"),
	CAUSE(SHORT_STRUCT, EINVAL, "short-struct",
	      "a struct has %v bytes and needs %l"),
	CAUSE(UNKNOWN_TAIL, E2BIG, "unknown-tail",
	      "a struct of %v bytes uses fields past the %l that are known"),
	CAUSE(UNKNOWN_FLAG, EOPNOTSUPP, "unknown-flag",
	      "flags %x are not defined"),
	CAUSE(RESERVED, EOPNOTSUPP, "reserved",
	      "a reserved or unused field is not zero"),
	CAUSE(BAD_POINTER, EFAULT, "bad-pointer",
	      "the argument at %x is not accessible"),
	CAUSE(STALE_HANDLE, ENOENT, "stale-handle",
	      "handle %v names no object"),
	CAUSE(WRONG_TYPE, EBADF, "wrong-type",
	      "handle or descriptor %v is of another type"),
	CAUSE(OTHER_PROCESS, EPERM, "other-process",
	      "the object belongs to the process that made it"),
	CAUSE(MISSING_ARGUMENT, EINVAL, "missing-argument",
	      "a required argument is NULL"),
	CAUSE(NO_MEMORY, ENOMEM, "no-memory", "out of memory"),
	CAUSE(HANDLE_LIMIT, EMFILE, "handle-limit",
	      "one descriptor can have %l such handles"),
	CAUSE(CGROUP_LIMIT, EAGAIN, "cgroup-limit",
	      "the rdma cgroup's limit (rdma.max) is reached"),
	CAUSE(INTERRUPTED, EINTR, "interrupted", "interrupted by a signal"),
	CAUSE(TIMEOUT, ETIMEDOUT, "timeout", "timed out after %l ms"),
	CAUSE(NO_MODULE, ENOENT, "no-module",
	      "the rdmareg module is not loaded; run 'sudo modprobe rdmareg'"),
	CAUSE(NO_PERMISSION, EACCES, "no-permission",
	      "no permission to open /dev/rdmareg; run 'sudo chmod 0666 /dev/rdmareg'"),
	CAUSE(SYSTEM, 0, "system", "a system call failed with errno %v"),
	CAUSE(NO_DEVICE, ENODEV, "no-device", RDMAREG_NO_DEVICE_TEXT),
	CAUSE(UNKNOWN_DEVICE, ENODEV, "unknown-device",
	      "no RDMA device has that name or address; run 'rdmareg ls' to see them"),
	CAUSE(SEVERAL_DEVICES, ENOTUNIQ, "several-devices",
	      "there are %v RDMA devices; run 'rdmareg ls' and name one"),
	CAUSE(DEVICE_REMOVED, ENODEV, "device-removed",
	      "the device was removed"),
	CAUSE(DEVICE_FAILED, 0, "device-failed",
	      "the RDMA driver failed with errno %v"),
	CAUSE(DEVICE_FULL, ENOSPC, "device-full",
	      "all %l that the device allows are in use"),
	CAUSE(DEVICE_UNABLE, EOPNOTSUPP, "device-unable",
	      "the device does not support this"),
	CAUSE(OTHER_DOMAIN, EXDEV, "other-domain",
	      "the objects belong to different domains"),
	CAUSE(OTHER_DEVICE, EXDEV, "other-device",
	      "the route to the peer does not leave by this device"),
	CAUSE(UNKNOWN_ACCESS, EOPNOTSUPP, "unknown-access",
	      "access flags %x are not defined"),
	CAUSE(ACCESS_TEXT, EINVAL, "access-text",
	      "no right is named at offset %v"),
	CAUSE(NEEDS_LOCAL_WRITE, EINVAL, "needs-local-write",
	      "memory that is written needs local-write"),
	CAUSE(NEEDS_ON_DEMAND, EINVAL, "needs-on-demand",
	      "hugetlb needs on-demand; pinned huge pages need no flag"),
	CAUSE(BIND_ON_DEMAND, EINVAL, "bind-on-demand",
	      "mw-bind cannot be combined with on-demand"),
	CAUSE(NO_ON_DEMAND, EOPNOTSUPP, "no-on-demand",
	      "the device cannot page this memory on demand"),
	CAUSE(NO_ATOMICS, EOPNOTSUPP, "no-atomics",
	      "the device has no atomic operations"),
	CAUSE(ZERO_BASED, EINVAL, "zero-based",
	      "zero-based needs a page-aligned buffer and iova 0"),
	CAUSE(ZERO_LENGTH, EINVAL, "zero-length", "the length is zero"),
	CAUSE(WRAPS, EOVERFLOW, "wraps",
	      "the range that starts at %x wraps around"),
	CAUSE(IOVA_OFFSET, EINVAL, "iova-offset",
	      "the iova has page offset %v and the buffer %l"),
	CAUSE(KERNEL_IOVA, EINVAL, "kernel-iova",
	      "the iova is a kernel address"),
	CAUSE(TOO_LARGE, EMSGSIZE, "too-large",
	      "its pages cover %v bytes, and one key can cover %l"),
	CAUSE(GAP, EINVAL, "gap", "the memory has a gap after %v bytes"),
	CAUSE(SHORT_MAP, EIO, "short-map", "the driver mapped %v of %l bytes"),
	CAUSE(NOT_DMA_MEMORY, EFAULT, "not-dma-memory",
	      "the buffer is on a stack, static, or not backed by pages"),
	CAUSE(NEEDS_SYNC, EOPNOTSUPP, "needs-sync",
	      "the device's DMA is bounced or not coherent"),
	CAUSE(NEEDS_QP, EOPNOTSUPP, "needs-qp",
	      "the device can register this only through a connection"),
	CAUSE(REGISTRATION_FAILED, EIO, "registration-failed",
	      "the registration request completed with status %v"),
	CAUSE(NOT_MAPPED, EFAULT, "not-mapped", "nothing is mapped at %x"),
	CAUSE(NOT_READABLE, EFAULT, "not-readable",
	      "the mapping at %x is not readable"),
	CAUSE(NOT_WRITABLE, EFAULT, "not-writable",
	      "the mapping at %x is read-only"),
	CAUSE(DISK_FILE, EFAULT, "disk-file",
	      "%x is in a shared mapping of a disk file, which a device may not write"),
	CAUSE(NOT_PINNABLE, EFAULT, "not-pinnable",
	      "a page at or after %x cannot be pinned"),
	CAUSE(MEMLOCK, ENOMEM, "memlock",
	      "RLIMIT_MEMLOCK is %l bytes, %v are pinned"),
	CAUSE(MEMLOCK_ZERO, EPERM, "memlock-zero",
	      "RLIMIT_MEMLOCK is 0 bytes; raise it with 'ulimit -l'"),
	CAUSE(REVOKED, EKEYREVOKED, "revoked",
	      "the region or arena was revoked"),
	CAUSE(OUT_OF_BOUNDS, ERANGE, "out-of-bounds",
	      "the range ends at %v, past the %l that there are"),
	CAUSE(BAD_PORT, EINVAL, "bad-port", "the device has no port %v"),
	CAUSE(BAD_SERVICE_LEVEL, EINVAL, "bad-service-level",
	      "service level %v exceeds %l"),
	CAUSE(BAD_FLOW_LABEL, EINVAL, "bad-flow-label",
	      "flow label %v exceeds %l"),
	CAUSE(NO_DESTINATION, EDESTADDRREQ, "no-destination",
	      "the destination is missing"),
	CAUSE(NO_GID, EADDRNOTAVAIL, "no-gid",
	      "no RDMA port in this network namespace has that source GID or address"),
	CAUSE(BAD_FAMILY, EAFNOSUPPORT, "bad-family",
	      "address family %v is neither IPv4 nor IPv6"),
	CAUSE(MIXED_FAMILIES, EINVAL, "mixed-families",
	      "one end is IPv4 and the other IPv6"),
	CAUSE(NO_ROUTE, ENETUNREACH, "no-route",
	      "no route leads to the destination"),
	CAUSE(NO_NEIGHBOUR, EHOSTUNREACH, "no-neighbour",
	      "the next hop did not give its MAC address within %l ms"),
	CAUSE(STALE_ADDRESS, ESTALE, "stale-address",
	      "the network changed under the address; ask for it again"),
	CAUSE(PORT_IN_USE, EADDRINUSE, "port-in-use", "port %v is in use"),
	CAUSE(LOW_PORT, EACCES, "low-port",
	      "port %v needs CAP_NET_BIND_SERVICE"),
	CAUSE(CONTROLLED_QKEY, EPERM, "controlled-qkey",
	      "Q_Key %x is controlled and needs CAP_NET_RAW"),
	CAUSE(BAD_BACKLOG, EINVAL, "bad-backlog", "a backlog of %v exceeds %l"),
	CAUSE(BAD_DEPTH, EINVAL, "bad-depth",
	      "a depth or count of %v exceeds %l"),
	CAUSE(BAD_QPN, EINVAL, "bad-qpn", "QP number %v exceeds %l"),
	CAUSE(BAD_OPCODE, EOPNOTSUPP, "bad-opcode",
	      "this endpoint has no operation %v"),
	CAUSE(MISALIGNED, EINVAL, "misaligned",
	      "the atomic's target %x is not a multiple of 8"),
	CAUSE(MESSAGE_SIZE, EMSGSIZE, "message-size",
	      "%v bytes exceed the limit of %l"),
	CAUSE(BUFFER_SIZE, ENOBUFS, "buffer-size",
	      "%v bytes do not fit a buffer of %l"),
	CAUSE(QUEUE_FULL, EAGAIN, "queue-full",
	      "the queue holds %l operations, and %v are not yet reaped"),
	CAUSE(QUEUE_BUSY, EBUSY, "queue-busy",
	      "%v submitted operations must be reaped first"),
	CAUSE(ZERO_TIMEOUT, EINVAL, "zero-timeout",
	      "a blocking call needs a timeout other than 0"),
	CAUSE(REFUSED, ECONNREFUSED, "refused",
	      "the peer refused the connection: %r (reason %v)"),
	CAUSE(UNREACHABLE, EHOSTUNREACH, "unreachable",
	      "the peer does not answer; it may be down, or the MTUs may differ"),
	CAUSE(ENDED, ENOTCONN, "ended",
	      "the endpoint was shut down, disconnected or failed"),
	CAUSE(REMOTE_ACCESS, EACCES, "remote-access",
	      "the peer refused the key, the range or the right"),
	CAUSE(FLUSHED, ECANCELED, "flushed",
	      "the endpoint ended before the operation completed"),
	CAUSE(TRANSFER_FAILED, EIO, "transfer-failed",
	      "the operation completed with status %v"),
	CAUSE(BAD_NAME, EINVAL, "bad-name",
	      "a name has 1 to %l letters, digits, '-', '_', '.' or ':'"),
	CAUSE(NAME_TAKEN, EEXIST, "name-taken",
	      "an attach point has that name already"),
	CAUSE(NO_ATTACH_POINT, ENOENT, "no-attach-point",
	      "no driver publishes that name; run 'rdmareg ls' to see them"),
	CAUSE(UNPUBLISHED, ENODEV, "unpublished",
	      "the driver withdrew the attach point"),
	CAUSE(NEEDS_ADMIN, EPERM, "needs-admin",
	      "attaching to a driver needs CAP_SYS_ADMIN"),
	CAUSE(NOT_A_RIGHT, EOPNOTSUPP, "not-a-right",
	      "access flags %x do not apply to this kind of object"),
	CAUSE(POOL_SIZE, EINVAL, "pool-size",
	      "a pool of %v MRs cannot give %l to one I/O"),
	CAUSE(FENCED, ESHUTDOWN, "fenced", "the pool was fenced"),
	CAUSE(NO_WATCH_TABLE, ENXIO, "no-watch-table",
	      "the descriptor has no watch table"),
	CAUSE(HAS_WATCH_TABLE, EEXIST, "has-watch-table",
	      "the descriptor has a watch table already"),
	CAUSE(BAD_SLOT, EINVAL, "bad-slot",
	      "a watch slot or count of %v exceeds %l"),
	CAUSE(CACHE_SIZE, EINVAL, "cache-size",
	      "a cache cannot have %v entries, but %l at most"),
	CAUSE(CACHE_FULL, ENOSPC, "cache-full",
	      "the cache cannot make room within its limit of %l"),
	CAUSE(BAD_LEASE, EINVAL, "bad-lease",
	      "the lease was put already, or is not of this cache"),
	CAUSE(LEASED, EBUSY, "leased", "%v keys are still leased"),
	CAUSE(EXPIRED, EKEYEXPIRED, "expired",
	      "the region's deadline has passed"),
	CAUSE(NEEDS_MW_BIND, EINVAL, "needs-mw-bind",
	      "a window needs a parent that was registered with mw-bind"),
	CAUSE(BATCH_SIZE, EINVAL, "batch-size",
	      "a batch of %v exceeds the limit of %l"),
	CAUSE(REPEATED, EINVAL, "repeated", "the batch names handle %v twice"),
	CAUSE(NO_REMOTE_RIGHT, EINVAL, "no-remote-right",
	      "a token needs a remote right and has no other flag, but the flags are %x"),
	CAUSE(NOT_A_TOKEN, EBADMSG, "not-a-token",
	      "it is no token: the text form starts with 'rdmareg:', the binary form with 'RT'"),
	CAUSE(TOKEN_VERSION, EPROTONOSUPPORT, "token-version",
	      "the token has version %v, and only version %l is known"),
	CAUSE(TOKEN_SIZE, EBADMSG, "token-size",
	      "the token's length is %v and must be %l; it was cut or added to"),
	CAUSE(TOKEN_CHARACTER, EBADMSG, "token-character",
	      "the character at offset %v is not a hexadecimal digit"),
	CAUSE(TOKEN_CHECKSUM, EBADMSG, "token-checksum",
	      "the token's checksum is wrong; it was mistyped or damaged"),
	CAUSE(NEEDS_REMOTE_WRITE, EINVAL, "needs-remote-write",
	      "iWARP reads only into a region that has remote-write"),
	CAUSE(LATE_ACCESS, EPERM, "late-access",
	      "this driver may touch memory after its key is dead, so this needs CAP_SYS_ADMIN"),
	CAUSE(USER_LIMIT, ENOMEM, "user-limit",
	      "this user would take %v bytes of kernel memory, and max_user_kmem allows %l"),
	CAUSE(NEIGHBOURS_FULL, ENOBUFS, "neighbours-full",
	      "the IPv%v neighbour table is full; raise its gc_thresh3 with sysctl"),
	CAUSE(NEEDS_ZONE, EINVAL, "needs-zone",
	      "the link-local address could be on several links; give its interface as the zone"),
	CAUSE(BAD_ZONE, EINVAL, "bad-zone",
	      "zone %v is no interface here, or was given with a listener's wildcard"),
	CAUSE(MIXED_ZONES, EINVAL, "mixed-zones",
	      "the source is on interface %v and the destination on interface %l"),
	CAUSE(HAS_IMMEDIATE, ENOMSG, "has-immediate",
	      "the next message has immediate data %x; call rdmareg_conn_receive_immediate()"),
	CAUSE(KEY_LIVES, ENOTRECOVERABLE, "key-lives",
	      "the device failed, and left a key that it will not destroy; keep the memory"),
	CAUSE(BAD_PAGE_SIZE, EINVAL, "bad-page-size",
	      "an MR cannot have pages of %v bytes here; the largest size is %l"),
	CAUSE(BAD_NODE, EINVAL, "bad-node", "NUMA node %v is not online"),
	CAUSE(RAW_CQ, EINVAL, "raw-cq",
	      "the QP's send CQ is not from ib_alloc_cq() or ib_cq_pool_get()"),
	CAUSE(ARENA_RIGHTS, EACCES, "arena-rights",
	      "the arena was made without the rights %x"),
	CAUSE(NOT_A_DMABUF, EBADF, "not-a-dmabuf",
	      "descriptor %v is not a dma-buf"),
	CAUSE(DMABUF_MODE, EACCES, "dmabuf-mode",
	      "the dma-buf's file must be open for reading, and with local-write for writing too"),
	CAUSE(NEEDS_PAGES, EOPNOTSUPP, "needs-pages",
	      "a software device needs a dma-buf of ordinary pages, and a span can use none"),
	CAUSE(EXPORTER_FAILED, 0, "exporter-failed",
	      "the dma-buf's exporter failed with errno %v"),
	CAUSE(REMAPPED, EAGAIN, "remapped",
	      "the page at %x was replaced while it was being registered"),
	CAUSE(OLD_KERNEL, EOPNOTSUPP, "old-kernel",
	      "importing a dma-buf needs the interface of Linux 5.19 or later"),
};

#undef CAUSE

/*
 * @reason is a reject reason of the InfiniBand CM, or one of the two errnos that
 * rdma_cm reports as a refusal on iWARP. The two ranges do not overlap.
 */
static inline const char *rdmareg_refusal_text(__u64 reason)
{
	switch (reason) {
	case 1 ... 3:
		return "it is out of QPs or other resources";
	case 4:
		return "it gave up waiting for an answer";
	case 5:
	case 31:
	case 35:
		return "it does not support this request";
	case 6:
	case 7:
	case 30:
		return "it does not accept the connection's identifier";
	case 8:
		return "nothing listens on that address and port";
	case 9:
	case 11:
		return "it does not offer that transport type";
	case 10:
		return "it still has an old connection to this QP";
	case 12:
	case 13:
		return "it does not have that GID or LID";
	case 14:
	case 15:
		return "it does not accept the service level or traffic class";
	case 16:
	case 17:
	case 32:
		return "it does not accept the hop limit, rate or flow label";
	case 18 ... 23:
	case 33:
		return "it does not accept the alternate path";
	case 24:
	case 25:
		return "it redirects to another port";
	case 26:
		return "it does not accept the path MTU; the MTUs may differ";
	case 27:
		return "it allows too few reads and atomics in flight";
	case 28:
		return "its program said no, stopped listening or has a full backlog";
	case 29:
		return "it does not accept the RNR retry count";
	case ECONNREFUSED:
		return "nothing listens on that address and port, or its program said no";
	case ECONNRESET:
		return "it reset the connection or its program said no";
	default:
		return "it gave an unknown reason";
	}
}

/* Returns NULL for a cause that is newer than this table. */
static inline const struct rdmareg_cause_desc *rdmareg_cause_desc(__u32 cause)
{
	const size_t count = sizeof(rdmareg_causes) / sizeof(*rdmareg_causes);

	return cause < count ? &rdmareg_causes[cause] : NULL;
}

static inline const char *rdmareg_name_of_cause(__u32 cause)
{
	const struct rdmareg_cause_desc *desc = rdmareg_cause_desc(cause);

	return desc ? desc->name : "unknown";
}

/* The positive errno of a failure. */
static inline int rdmareg_cause_errno(const struct rdmareg_error *err)
{
	const struct rdmareg_cause_desc *desc = rdmareg_cause_desc(err->cause);

	if (!desc)
		return EIO;
	return desc->errnum ? desc->errnum : (int)err->value;
}

/* Always ends the text with a NUL; size must not be 0. */
static inline void rdmareg_cause_text(const struct rdmareg_error *err,
				      char *buf, size_t size)
{
	const struct rdmareg_cause_desc *desc = rdmareg_cause_desc(err->cause);
	const char *p;
	size_t len = 0;

	if (!desc) {
		snprintf(buf, size, "cause %u", err->cause);
		return;
	}
	for (p = desc->text; *p && len + 1 < size; p++) {
		if (*p != '%')
			buf[len++] = *p;
		else if (*++p == 'x')
			len += snprintf(buf + len, size - len, "0x%llx",
					err->value);
		else if (*p == 'r')
			len += snprintf(buf + len, size - len, "%s",
					rdmareg_refusal_text(err->value));
		else
			len += snprintf(buf + len, size - len, "%llu",
					*p == 'v' ? err->value : err->limit);
	}
	buf[len < size ? len : size - 1] = '\0';
}

#endif
