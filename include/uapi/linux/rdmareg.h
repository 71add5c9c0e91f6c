/* SPDX-License-Identifier: (GPL-2.0 WITH Linux-syscall-note) OR BSD-2-Clause */
#ifndef _UAPI_LINUX_RDMAREG_H
#define _UAPI_LINUX_RDMAREG_H

#include <linux/ioctl.h>
#include <linux/types.h>

/**
 * DOC: General ioctl format
 *
 * Every ioctl of /dev/rdmareg takes one struct that starts with
 * &struct rdmareg_ioc and has the same layout on 32 and 64 bits. Structs grow
 * only at their end. Every size that was ever released stays valid: missing
 * fields read as zero, and nothing is written past the size. A longer struct
 * than the kernel knows is accepted if the rest is zero, so clear all of it
 * first. Fields named ``out_*`` are written on success. Fields named
 * ``reserved*`` must be zero. An array comes with the size of its elements,
 * which grow by the same rule; the kernel zeroes the part of an output element
 * that it does not know. Structs marked "fixed size" grow only into their
 * reserved fields.
 *
 * An ioctl returns 0, or fails with an errno and an &enum rdmareg_cause. A
 * failed ioctl changes nothing, and takes no completion or message, with two
 * exceptions: revoking a domain goes on past an error, and a peer may have seen
 * a connect or accept that then failed. Nor can a call put back what it took, if
 * another thread makes its struct unwritable meanwhile.
 *
 * Objects are named by handles: small positive integers, private to one open
 * of the device, and reused after %RDMAREG_IOC_DESTROY. An open belongs to the
 * address space that made it, so a child of fork() can only close it. The last
 * close destroys all its objects. When an RDMA device is removed, its objects
 * give ENODEV to everything but %RDMAREG_IOC_DESTROY.
 *
 * Timeouts are in milliseconds. Zero does not wait for a peer (so a connect
 * fails, and an address needs a known neighbour), a negative one has no limit,
 * and a signal handler ends any wait with EINTR. As in select(), a signal leaves
 * the time that is left in ``timeout_ms``.
 *
 * The descriptor polls readable while one of its listeners has a request, one of
 * its conns or dgrams has a completion or a message, or one of them has ended.
 * %RDMAREG_IOC_READY tells which.
 */

#define RDMAREG_DEVICE_PATH "/dev/rdmareg"
/* Room for the name of a device or of a domain's owner, with its NUL. */
#define RDMAREG_NAME_MAX 64

/**
 * enum rdmareg_cause - why a call failed
 * @RDMAREG_CAUSE_NONE: nothing failed
 * @RDMAREG_CAUSE_UNKNOWN_COMMAND: ENOTTY, no such ioctl
 * @RDMAREG_CAUSE_SHORT_STRUCT: EINVAL, a struct has value bytes and needs limit
 * @RDMAREG_CAUSE_UNKNOWN_TAIL: E2BIG, a struct is not zero past limit bytes
 * @RDMAREG_CAUSE_UNKNOWN_FLAG: EOPNOTSUPP, value has the undefined flags
 * @RDMAREG_CAUSE_RESERVED: EOPNOTSUPP, a reserved or unused field is not zero
 * @RDMAREG_CAUSE_BAD_POINTER: EFAULT, the argument at value is not accessible
 * @RDMAREG_CAUSE_STALE_HANDLE: ENOENT, handle value names no object
 * @RDMAREG_CAUSE_WRONG_TYPE: EBADF, handle or descriptor value is of another
 *	type
 * @RDMAREG_CAUSE_OTHER_PROCESS: EPERM, another process opened the descriptor
 * @RDMAREG_CAUSE_MISSING_ARGUMENT: EINVAL, a required argument is NULL
 * @RDMAREG_CAUSE_NO_MEMORY: ENOMEM, an allocation failed
 * @RDMAREG_CAUSE_HANDLE_LIMIT: EMFILE, the descriptor has limit handles
 * @RDMAREG_CAUSE_CGROUP_LIMIT: EAGAIN, the rdma cgroup is full
 * @RDMAREG_CAUSE_INTERRUPTED: EINTR, a signal arrived
 * @RDMAREG_CAUSE_TIMEOUT: ETIMEDOUT, limit milliseconds passed
 * @RDMAREG_CAUSE_NO_MODULE: ENOENT, the module is not loaded (library only)
 * @RDMAREG_CAUSE_NO_PERMISSION: EACCES, the device node may not be opened
 *	(library only)
 * @RDMAREG_CAUSE_SYSTEM: a system call failed with errno value (library only)
 * @RDMAREG_CAUSE_NO_DEVICE: ENODEV, there is no RDMA device at all
 * @RDMAREG_CAUSE_UNKNOWN_DEVICE: ENODEV, no device has that name or address
 * @RDMAREG_CAUSE_SEVERAL_DEVICES: ENOTUNIQ, none of value devices was named
 * @RDMAREG_CAUSE_DEVICE_REMOVED: ENODEV, the device is gone or going
 * @RDMAREG_CAUSE_DEVICE_FAILED: the RDMA driver failed with errno value
 * @RDMAREG_CAUSE_DEVICE_FULL: ENOSPC, all limit such objects of the device are
 *	in use
 * @RDMAREG_CAUSE_DEVICE_UNABLE: EOPNOTSUPP, the device lacks this facility
 * @RDMAREG_CAUSE_OTHER_DOMAIN: EXDEV, the objects are of different domains
 * @RDMAREG_CAUSE_OTHER_DEVICE: EXDEV, the peer is reached by another device
 * @RDMAREG_CAUSE_UNKNOWN_ACCESS: EOPNOTSUPP, value has the undefined rights
 * @RDMAREG_CAUSE_ACCESS_TEXT: EINVAL, the word at offset value names no right
 * @RDMAREG_CAUSE_NEEDS_LOCAL_WRITE: EINVAL, writing needs LOCAL_WRITE
 * @RDMAREG_CAUSE_NEEDS_ON_DEMAND: EINVAL, HUGETLB needs ON_DEMAND
 * @RDMAREG_CAUSE_BIND_ON_DEMAND: EINVAL, MW_BIND excludes ON_DEMAND
 * @RDMAREG_CAUSE_NO_ON_DEMAND: EOPNOTSUPP, no paging on demand here
 * @RDMAREG_CAUSE_NO_ATOMICS: EOPNOTSUPP, the device has no atomic operations
 * @RDMAREG_CAUSE_ZERO_BASED: EINVAL, ZERO_BASED with an unaligned buffer or
 *	another iova
 * @RDMAREG_CAUSE_ZERO_LENGTH: EINVAL, the length is zero
 * @RDMAREG_CAUSE_WRAPS: EOVERFLOW, the range that starts at value wraps around
 * @RDMAREG_CAUSE_IOVA_OFFSET: EINVAL, the iova has page offset value, the buffer
 *	limit
 * @RDMAREG_CAUSE_KERNEL_IOVA: EINVAL, the iova is a kernel address
 * @RDMAREG_CAUSE_TOO_LARGE: EMSGSIZE, value bytes of pages exceed one key's
 *	limit
 * @RDMAREG_CAUSE_GAP: EINVAL, the memory has a gap after value bytes
 * @RDMAREG_CAUSE_SHORT_MAP: EIO, the driver mapped value of limit bytes
 * @RDMAREG_CAUSE_NOT_DMA_MEMORY: EFAULT, a stack, static or unbacked buffer
 * @RDMAREG_CAUSE_NEEDS_SYNC: EOPNOTSUPP, DMA is bounced or not coherent
 * @RDMAREG_CAUSE_NEEDS_QP: EOPNOTSUPP, the device registers only through a
 *	connection
 * @RDMAREG_CAUSE_REGISTRATION_FAILED: EIO, the registration request completed
 *	with status value
 * @RDMAREG_CAUSE_NOT_MAPPED: EFAULT, nothing is mapped at value
 * @RDMAREG_CAUSE_NOT_READABLE: EFAULT, the mapping at value cannot be read
 * @RDMAREG_CAUSE_NOT_WRITABLE: EFAULT, the mapping at value is read-only
 * @RDMAREG_CAUSE_DISK_FILE: EFAULT, value is in a shared mapping of a disk file
 * @RDMAREG_CAUSE_NOT_PINNABLE: EFAULT, a page at or after value cannot be pinned
 * @RDMAREG_CAUSE_MEMLOCK: ENOMEM, RLIMIT_MEMLOCK is limit, and value bytes are
 *	pinned
 * @RDMAREG_CAUSE_MEMLOCK_ZERO: EPERM, RLIMIT_MEMLOCK is zero
 * @RDMAREG_CAUSE_REVOKED: EKEYREVOKED, the region was revoked
 * @RDMAREG_CAUSE_OUT_OF_BOUNDS: ERANGE, offset value is past the limit bytes
 * @RDMAREG_CAUSE_BAD_PORT: EINVAL, the device has no port value
 * @RDMAREG_CAUSE_BAD_SERVICE_LEVEL: EINVAL, service level value exceeds limit
 * @RDMAREG_CAUSE_BAD_FLOW_LABEL: EINVAL, flow label value exceeds limit
 * @RDMAREG_CAUSE_NO_DESTINATION: EDESTADDRREQ, the destination is missing
 * @RDMAREG_CAUSE_NO_GID: EADDRNOTAVAIL, no such source GID or IP address in this
 *	network namespace
 * @RDMAREG_CAUSE_BAD_FAMILY: EAFNOSUPPORT, family value is not IPv4 or IPv6
 * @RDMAREG_CAUSE_MIXED_FAMILIES: EINVAL, one end is IPv4 and the other IPv6
 * @RDMAREG_CAUSE_NO_ROUTE: ENETUNREACH, no route leads to the destination
 * @RDMAREG_CAUSE_NO_NEIGHBOUR: EHOSTUNREACH, the next hop does not answer
 * @RDMAREG_CAUSE_STALE_ADDRESS: ESTALE, the network changed under the address
 * @RDMAREG_CAUSE_PORT_IN_USE: EADDRINUSE, IP port value is taken
 * @RDMAREG_CAUSE_LOW_PORT: EACCES, IP port value needs CAP_NET_BIND_SERVICE
 * @RDMAREG_CAUSE_CONTROLLED_QKEY: EPERM, Q_Key value needs CAP_NET_RAW
 * @RDMAREG_CAUSE_BAD_BACKLOG: EINVAL, backlog value exceeds limit
 * @RDMAREG_CAUSE_BAD_DEPTH: EINVAL, depth or count value exceeds limit
 * @RDMAREG_CAUSE_BAD_QPN: EINVAL, QP number value exceeds limit
 * @RDMAREG_CAUSE_BAD_OPCODE: EOPNOTSUPP, the endpoint has no operation value
 * @RDMAREG_CAUSE_MISALIGNED: EINVAL, atomic target value is not 8-byte aligned
 * @RDMAREG_CAUSE_MESSAGE_SIZE: EMSGSIZE, value bytes exceed the limit of one
 *	message or transfer
 * @RDMAREG_CAUSE_BUFFER_SIZE: ENOBUFS, value bytes do not fit a buffer of limit
 * @RDMAREG_CAUSE_QUEUE_FULL: EAGAIN, value of limit operations are not reaped
 * @RDMAREG_CAUSE_QUEUE_BUSY: EBUSY, a blocking call while value operations are
 *	not reaped (library only)
 * @RDMAREG_CAUSE_ZERO_TIMEOUT: EINVAL, a blocking call with no time to wait
 *	(library only)
 * @RDMAREG_CAUSE_REFUSED: ECONNREFUSED, the peer refused, with the InfiniBand CM
 *	reason or the iWARP errno value
 * @RDMAREG_CAUSE_UNREACHABLE: EHOSTUNREACH, the peer does not answer
 * @RDMAREG_CAUSE_ENDED: ENOTCONN, the connection, dgram or listener has ended
 * @RDMAREG_CAUSE_REMOTE_ACCESS: EACCES, the peer refused the key, range or right
 * @RDMAREG_CAUSE_FLUSHED: ECANCELED, the endpoint ended under the operation,
 *	which may or may not have taken effect
 * @RDMAREG_CAUSE_TRANSFER_FAILED: EIO, the operation completed with status value
 * @RDMAREG_CAUSE_BAD_NAME: EINVAL, a name is empty, has over limit bytes, or
 *	has a character that is not a letter, a digit, "-", "_", "." or ":"
 * @RDMAREG_CAUSE_NAME_TAKEN: EEXIST, an attach point has that name already
 * @RDMAREG_CAUSE_NO_ATTACH_POINT: ENOENT, no driver publishes that name
 * @RDMAREG_CAUSE_UNPUBLISHED: ENODEV, the driver withdrew the attach point
 * @RDMAREG_CAUSE_NEEDS_ADMIN: EPERM, attaching needs CAP_SYS_ADMIN
 * @RDMAREG_CAUSE_NOT_A_RIGHT: EOPNOTSUPP, access flags value do not apply to a
 *	pool, span or window
 * @RDMAREG_CAUSE_POOL_SIZE: EINVAL, a pool of value MRs cannot give limit to one
 *	I/O
 * @RDMAREG_CAUSE_FENCED: ESHUTDOWN, the pool was fenced
 * @RDMAREG_CAUSE_NO_WATCH_TABLE: ENXIO, the descriptor has no watch table
 * @RDMAREG_CAUSE_HAS_WATCH_TABLE: EEXIST, the descriptor has a watch table already
 * @RDMAREG_CAUSE_BAD_SLOT: EINVAL, watch slot or count value exceeds limit
 * @RDMAREG_CAUSE_CACHE_SIZE: EINVAL, value entries exceed limit (library only)
 * @RDMAREG_CAUSE_CACHE_FULL: ENOSPC, no room can be made within limit (library
 *	only)
 * @RDMAREG_CAUSE_BAD_LEASE: EINVAL, no lease of this cache (library only)
 * @RDMAREG_CAUSE_LEASED: EBUSY, value keys are still leased (library only)
 * @RDMAREG_CAUSE_EXPIRED: EKEYEXPIRED, the region's deadline has passed
 * @RDMAREG_CAUSE_NEEDS_MW_BIND: EINVAL, a window's parent lacks MW_BIND
 * @RDMAREG_CAUSE_BATCH_SIZE: EINVAL, a batch of value exceeds limit
 * @RDMAREG_CAUSE_REPEATED: EINVAL, a batch names handle value twice
 * @RDMAREG_CAUSE_NO_REMOTE_RIGHT: EINVAL, a token needs a remote right, and can
 *	have no other flag
 * @RDMAREG_CAUSE_NOT_A_TOKEN: EBADMSG, the bytes or text do not start as a token
 * @RDMAREG_CAUSE_TOKEN_VERSION: EPROTONOSUPPORT, token version value is not limit
 * @RDMAREG_CAUSE_TOKEN_SIZE: EBADMSG, a token has value bytes or digits, not limit
 * @RDMAREG_CAUSE_TOKEN_CHARACTER: EBADMSG, the character at offset value is not a
 *	hexadecimal digit
 * @RDMAREG_CAUSE_TOKEN_CHECKSUM: EBADMSG, the token was altered
 * @RDMAREG_CAUSE_NEEDS_REMOTE_WRITE: EINVAL, an iWARP read into a region without
 *	that right
 * @RDMAREG_CAUSE_LATE_ACCESS: EPERM, the driver may touch fast-registered pages
 *	after they are unpinned, so that path needs CAP_SYS_ADMIN
 * @RDMAREG_CAUSE_USER_LIMIT: ENOMEM, the user's objects would take value bytes of
 *	kernel memory, and may take limit
 * @RDMAREG_CAUSE_NEIGHBOURS_FULL: ENOBUFS, the kernel's neighbour table for IP
 *	version value has no room for the next hop
 * @RDMAREG_CAUSE_NEEDS_ZONE: EINVAL, a link-local address without a zone could
 *	be on several links
 * @RDMAREG_CAUSE_BAD_ZONE: EINVAL, zone value is no interface, or was given with
 *	a listener's wildcard
 * @RDMAREG_CAUSE_MIXED_ZONES: EINVAL, the source has zone value and the
 *	destination has zone limit
 * @RDMAREG_CAUSE_HAS_IMMEDIATE: ENOMSG, the next message has immediate data
 *	value, which this call cannot return
 * @RDMAREG_CAUSE_KEY_LIVES: ENOTRECOVERABLE, a creation failed and left a key that
 *	the device will not destroy
 *
 * Each cause has one errno, given first. "value" and "limit" are the fields of
 * &struct rdmareg_error. New causes are added at the end, so expect unknown
 * ones.
 */
enum rdmareg_cause {
	RDMAREG_CAUSE_NONE,
	RDMAREG_CAUSE_UNKNOWN_COMMAND,
	RDMAREG_CAUSE_SHORT_STRUCT,
	RDMAREG_CAUSE_UNKNOWN_TAIL,
	RDMAREG_CAUSE_UNKNOWN_FLAG,
	RDMAREG_CAUSE_RESERVED,
	RDMAREG_CAUSE_BAD_POINTER,
	RDMAREG_CAUSE_STALE_HANDLE,
	RDMAREG_CAUSE_WRONG_TYPE,
	RDMAREG_CAUSE_OTHER_PROCESS,
	RDMAREG_CAUSE_MISSING_ARGUMENT,
	RDMAREG_CAUSE_NO_MEMORY,
	RDMAREG_CAUSE_HANDLE_LIMIT,
	RDMAREG_CAUSE_CGROUP_LIMIT,
	RDMAREG_CAUSE_INTERRUPTED,
	RDMAREG_CAUSE_TIMEOUT,
	RDMAREG_CAUSE_NO_MODULE,
	RDMAREG_CAUSE_NO_PERMISSION,
	RDMAREG_CAUSE_SYSTEM,
	RDMAREG_CAUSE_NO_DEVICE,
	RDMAREG_CAUSE_UNKNOWN_DEVICE,
	RDMAREG_CAUSE_SEVERAL_DEVICES,
	RDMAREG_CAUSE_DEVICE_REMOVED,
	RDMAREG_CAUSE_DEVICE_FAILED,
	RDMAREG_CAUSE_DEVICE_FULL,
	RDMAREG_CAUSE_DEVICE_UNABLE,
	RDMAREG_CAUSE_OTHER_DOMAIN,
	RDMAREG_CAUSE_OTHER_DEVICE,
	RDMAREG_CAUSE_UNKNOWN_ACCESS,
	RDMAREG_CAUSE_ACCESS_TEXT,
	RDMAREG_CAUSE_NEEDS_LOCAL_WRITE,
	RDMAREG_CAUSE_NEEDS_ON_DEMAND,
	RDMAREG_CAUSE_BIND_ON_DEMAND,
	RDMAREG_CAUSE_NO_ON_DEMAND,
	RDMAREG_CAUSE_NO_ATOMICS,
	RDMAREG_CAUSE_ZERO_BASED,
	RDMAREG_CAUSE_ZERO_LENGTH,
	RDMAREG_CAUSE_WRAPS,
	RDMAREG_CAUSE_IOVA_OFFSET,
	RDMAREG_CAUSE_KERNEL_IOVA,
	RDMAREG_CAUSE_TOO_LARGE,
	RDMAREG_CAUSE_GAP,
	RDMAREG_CAUSE_SHORT_MAP,
	RDMAREG_CAUSE_NOT_DMA_MEMORY,
	RDMAREG_CAUSE_NEEDS_SYNC,
	RDMAREG_CAUSE_NEEDS_QP,
	RDMAREG_CAUSE_REGISTRATION_FAILED,
	RDMAREG_CAUSE_NOT_MAPPED,
	RDMAREG_CAUSE_NOT_READABLE,
	RDMAREG_CAUSE_NOT_WRITABLE,
	RDMAREG_CAUSE_DISK_FILE,
	RDMAREG_CAUSE_NOT_PINNABLE,
	RDMAREG_CAUSE_MEMLOCK,
	RDMAREG_CAUSE_MEMLOCK_ZERO,
	RDMAREG_CAUSE_REVOKED,
	RDMAREG_CAUSE_OUT_OF_BOUNDS,
	RDMAREG_CAUSE_BAD_PORT,
	RDMAREG_CAUSE_BAD_SERVICE_LEVEL,
	RDMAREG_CAUSE_BAD_FLOW_LABEL,
	RDMAREG_CAUSE_NO_DESTINATION,
	RDMAREG_CAUSE_NO_GID,
	RDMAREG_CAUSE_BAD_FAMILY,
	RDMAREG_CAUSE_MIXED_FAMILIES,
	RDMAREG_CAUSE_NO_ROUTE,
	RDMAREG_CAUSE_NO_NEIGHBOUR,
	RDMAREG_CAUSE_STALE_ADDRESS,
	RDMAREG_CAUSE_PORT_IN_USE,
	RDMAREG_CAUSE_LOW_PORT,
	RDMAREG_CAUSE_CONTROLLED_QKEY,
	RDMAREG_CAUSE_BAD_BACKLOG,
	RDMAREG_CAUSE_BAD_DEPTH,
	RDMAREG_CAUSE_BAD_QPN,
	RDMAREG_CAUSE_BAD_OPCODE,
	RDMAREG_CAUSE_MISALIGNED,
	RDMAREG_CAUSE_MESSAGE_SIZE,
	RDMAREG_CAUSE_BUFFER_SIZE,
	RDMAREG_CAUSE_QUEUE_FULL,
	RDMAREG_CAUSE_QUEUE_BUSY,
	RDMAREG_CAUSE_ZERO_TIMEOUT,
	RDMAREG_CAUSE_REFUSED,
	RDMAREG_CAUSE_UNREACHABLE,
	RDMAREG_CAUSE_ENDED,
	RDMAREG_CAUSE_REMOTE_ACCESS,
	RDMAREG_CAUSE_FLUSHED,
	RDMAREG_CAUSE_TRANSFER_FAILED,
	RDMAREG_CAUSE_BAD_NAME,
	RDMAREG_CAUSE_NAME_TAKEN,
	RDMAREG_CAUSE_NO_ATTACH_POINT,
	RDMAREG_CAUSE_UNPUBLISHED,
	RDMAREG_CAUSE_NEEDS_ADMIN,
	RDMAREG_CAUSE_NOT_A_RIGHT,
	RDMAREG_CAUSE_POOL_SIZE,
	RDMAREG_CAUSE_FENCED,
	RDMAREG_CAUSE_NO_WATCH_TABLE,
	RDMAREG_CAUSE_HAS_WATCH_TABLE,
	RDMAREG_CAUSE_BAD_SLOT,
	RDMAREG_CAUSE_CACHE_SIZE,
	RDMAREG_CAUSE_CACHE_FULL,
	RDMAREG_CAUSE_BAD_LEASE,
	RDMAREG_CAUSE_LEASED,
	RDMAREG_CAUSE_EXPIRED,
	RDMAREG_CAUSE_NEEDS_MW_BIND,
	RDMAREG_CAUSE_BATCH_SIZE,
	RDMAREG_CAUSE_REPEATED,
	RDMAREG_CAUSE_NO_REMOTE_RIGHT,
	RDMAREG_CAUSE_NOT_A_TOKEN,
	RDMAREG_CAUSE_TOKEN_VERSION,
	RDMAREG_CAUSE_TOKEN_SIZE,
	RDMAREG_CAUSE_TOKEN_CHARACTER,
	RDMAREG_CAUSE_TOKEN_CHECKSUM,
	RDMAREG_CAUSE_NEEDS_REMOTE_WRITE,
	RDMAREG_CAUSE_LATE_ACCESS,
	RDMAREG_CAUSE_USER_LIMIT,
	RDMAREG_CAUSE_NEIGHBOURS_FULL,
	RDMAREG_CAUSE_NEEDS_ZONE,
	RDMAREG_CAUSE_BAD_ZONE,
	RDMAREG_CAUSE_MIXED_ZONES,
	RDMAREG_CAUSE_HAS_IMMEDIATE,
	RDMAREG_CAUSE_KEY_LIVES,
};

/**
 * struct rdmareg_error - the details of a failure; fixed size
 * @cause: an &enum rdmareg_cause
 * @index: in a call that takes an array, the element at fault
 * @value: the offending value, where the cause has one
 * @limit: the limit that it met, where the cause has one
 * @reserved: zero
 */
struct rdmareg_error {
	__u32 cause;
	__u32 index;
	__aligned_u64 value;
	__aligned_u64 limit;
	__aligned_u64 reserved[2];
};

/**
 * enum rdmareg_access - a region's rights, with the values of ``IBV_ACCESS_*``
 * @RDMAREG_ACCESS_LOCAL_WRITE: the local device may write
 * @RDMAREG_ACCESS_REMOTE_WRITE: peers may write; needs LOCAL_WRITE
 * @RDMAREG_ACCESS_REMOTE_READ: peers may read
 * @RDMAREG_ACCESS_REMOTE_ATOMIC: peers may use atomics; needs LOCAL_WRITE
 * @RDMAREG_ACCESS_MW_BIND: windows may be made on it. Not with ON_DEMAND
 * @RDMAREG_ACCESS_ZERO_BASED: the iova is 0; page-aligned buffers only
 * @RDMAREG_ACCESS_ON_DEMAND: do not pin; the device must be able to fault
 * @RDMAREG_ACCESS_HUGETLB: the on-demand range is all huge pages. A chosen or
 *	zero-based iova must keep the buffer's offset within its huge page
 * @RDMAREG_ACCESS_RELAXED_ORDERING: a hint that the device may reorder writes.
 *	mlx5 does so for every fast-registered region, whose query then shows this
 */
enum rdmareg_access {
	RDMAREG_ACCESS_LOCAL_WRITE = 1 << 0,
	RDMAREG_ACCESS_REMOTE_WRITE = 1 << 1,
	RDMAREG_ACCESS_REMOTE_READ = 1 << 2,
	RDMAREG_ACCESS_REMOTE_ATOMIC = 1 << 3,
	RDMAREG_ACCESS_MW_BIND = 1 << 4,
	RDMAREG_ACCESS_ZERO_BASED = 1 << 5,
	RDMAREG_ACCESS_ON_DEMAND = 1 << 6,
	RDMAREG_ACCESS_HUGETLB = 1 << 7,
	RDMAREG_ACCESS_RELAXED_ORDERING = 1 << 20,
};

/* Room for the text of any set of rights, with its NUL. */
#define RDMAREG_ACCESS_TEXT_MAX 256

/**
 * struct rdmareg_sockaddr - a struct sockaddr_in or sockaddr_in6, padded
 * @family: AF_INET, AF_INET6, or AF_UNSPEC for "not given"
 * @data: the rest of that struct
 *
 * An IPv4-mapped IPv6 address means the IPv4 address. A zone (sin6_scope_id)
 * confines a call to that interface, and is set in link-local results.
 */
struct rdmareg_sockaddr {
	__u16 family;
	__u8 data[30];
} __attribute__((aligned(8)));

/**
 * enum rdmareg_transport - what a device speaks on its first port
 * @RDMAREG_TRANSPORT_OTHER: none of these
 * @RDMAREG_TRANSPORT_IB: InfiniBand
 * @RDMAREG_TRANSPORT_ROCE: RoCE
 * @RDMAREG_TRANSPORT_IWARP: iWARP, which has no addresses and no dgrams
 */
enum rdmareg_transport {
	RDMAREG_TRANSPORT_OTHER,
	RDMAREG_TRANSPORT_IB,
	RDMAREG_TRANSPORT_ROCE,
	RDMAREG_TRANSPORT_IWARP,
};

/**
 * enum rdmareg_device_flags - what a device can do
 * @RDMAREG_DEVICE_ATOMICS: peers can use fetch-add and compare-swap on its
 *	regions. So can its conns on a peer's, except with mlx5
 * @RDMAREG_DEVICE_ON_DEMAND: %RDMAREG_ACCESS_ON_DEMAND is honoured
 * @RDMAREG_DEVICE_USER_MR: its driver registers user memory itself. Without
 *	this, user memory is pinned here and fast-registered
 * @RDMAREG_DEVICE_NEEDS_QP: fast registration needs a connection
 */
enum rdmareg_device_flags {
	RDMAREG_DEVICE_ATOMICS = 1 << 0,
	RDMAREG_DEVICE_ON_DEMAND = 1 << 1,
	RDMAREG_DEVICE_USER_MR = 1 << 2,
	RDMAREG_DEVICE_NEEDS_QP = 1 << 3,
};

/**
 * enum rdmareg_dma - how a device's DMA is mapped
 * @RDMAREG_DMA_UNKNOWN: the module is too old to tell
 * @RDMAREG_DMA_VIRTUAL: not at all; a software driver copies with the CPU
 * @RDMAREG_DMA_DIRECT: the device uses physical addresses
 * @RDMAREG_DMA_IOMMU: an IOMMU translates its addresses
 * @RDMAREG_DMA_BOUNCED: the device may be given bounce buffers, as in a
 *	confidential guest. Pools and messages work; regions are refused
 * @RDMAREG_DMA_NONCOHERENT: the device does not see the CPU's caches. Pools and
 *	messages work; regions are refused
 */
enum rdmareg_dma {
	RDMAREG_DMA_UNKNOWN,
	RDMAREG_DMA_VIRTUAL,
	RDMAREG_DMA_DIRECT,
	RDMAREG_DMA_IOMMU,
	RDMAREG_DMA_BOUNCED,
	RDMAREG_DMA_NONCOHERENT,
};

/**
 * struct rdmareg_device_info - a device and its limits
 * @name: as in ``rdma link``
 * @transport: an &enum rdmareg_transport
 * @flags: &enum rdmareg_device_flags
 * @ports: the number of ports, which count from 1
 * @max_domains: protection domains, for all users of the device together
 * @max_regions: keys, likewise
 * @max_addresses: address handles, likewise
 * @max_user_length: bytes of whole pages in one region of user memory. With
 *	MW_BIND, and on Linux 6.1 in a read-only shared mapping, a region may be
 *	held to @max_fast_length
 * @max_fast_length: bytes of whole pages in one fast-registered region
 * @dma: an &enum rdmareg_dma
 * @reserved: zero
 */
struct rdmareg_device_info {
	char name[RDMAREG_NAME_MAX];
	__u32 transport;
	__u32 flags;
	__u32 ports;
	__u32 max_domains;
	__u32 max_regions;
	__u32 max_addresses;
	__aligned_u64 max_user_length;
	__aligned_u64 max_fast_length;
	__u32 dma;
	__u32 reserved;
};

/**
 * enum rdmareg_gid_type - how packets from a GID are framed
 * @RDMAREG_GID_IB: InfiniBand, or a device that does not frame by GID
 * @RDMAREG_GID_ROCE_V1: directly in Ethernet
 * @RDMAREG_GID_ROCE_V2: in UDP
 */
enum rdmareg_gid_type {
	RDMAREG_GID_IB,
	RDMAREG_GID_ROCE_V1,
	RDMAREG_GID_ROCE_V2,
};

/**
 * struct rdmareg_gid_info - one entry of a port's GID table
 * @gid: the GID; an IPv4 address is mapped into IPv6
 * @port: the port
 * @index: the place in that port's table
 * @type: an &enum rdmareg_gid_type
 * @ifindex: the network interface, or 0
 */
struct rdmareg_gid_info {
	__u8 gid[16];
	__u32 port;
	__u32 index;
	__u32 type;
	__u32 ifindex;
};

/**
 * enum rdmareg_region_state - a region's state, as flags
 * @RDMAREG_REGION_REVOKED: the keys are dead
 * @RDMAREG_REGION_USER: the memory is a process's
 * @RDMAREG_REGION_FAST: it was fast-registered
 * @RDMAREG_REGION_WINDOW: it is a window on another region
 * @RDMAREG_REGION_EXPIRED: what revoked it was its deadline, or its parent's
 * @RDMAREG_REGION_DEADLINE: it has a deadline that is still to come
 */
enum rdmareg_region_state {
	RDMAREG_REGION_REVOKED = 1 << 0,
	RDMAREG_REGION_USER = 1 << 1,
	RDMAREG_REGION_FAST = 1 << 2,
	RDMAREG_REGION_WINDOW = 1 << 3,
	RDMAREG_REGION_EXPIRED = 1 << 4,
	RDMAREG_REGION_DEADLINE = 1 << 5,
};

/**
 * struct rdmareg_region_info - a region
 * @addr: the buffer's address in its process; 0 for kernel memory
 * @iova: the address by which keys reach the first byte
 * @length: in bytes
 * @lkey: the local key
 * @rkey: the remote key; 0 without a remote right
 * @access: &enum rdmareg_access
 * @state: &enum rdmareg_region_state
 * @holders: references: one for a handle, one for each window on it, and one for
 *	whatever else is using it
 * @parent: for a window, the number of its parent in the domain; else 0
 * @time_left_ms: with %RDMAREG_REGION_DEADLINE, the time until then
 */
struct rdmareg_region_info {
	__aligned_u64 addr;
	__aligned_u64 iova;
	__aligned_u64 length;
	__u32 lkey;
	__u32 rkey;
	__u32 access;
	__u32 state;
	__u32 holders;
	__u32 parent;
	__aligned_u64 time_left_ms;
};

/* The bytes in a token's binary form. */
#define RDMAREG_TOKEN_SIZE 32
/* Room for a token's text, with its NUL. */
#define RDMAREG_TOKEN_TEXT_MAX 80

/**
 * struct rdmareg_token - all that a peer needs to reach some memory; fixed size
 * @iova: the address of its first byte
 * @length: in bytes
 * @rkey: the remote key
 * @access: the remote rights among &enum rdmareg_access
 * @reserved: zero
 *
 * This struct is in the host's byte order. Encode it for the wire.
 */
struct rdmareg_token {
	__aligned_u64 iova;
	__aligned_u64 length;
	__u32 rkey;
	__u32 access;
	__aligned_u64 reserved;
};

/* The most regions in one batch. */
#define RDMAREG_BATCH_MAX 1024

/**
 * struct rdmareg_address_attr - where an address leads, and how; fixed size
 * @dgid: the destination GID. All zero on InfiniBand: no global route
 * @port: the local port; 0 is the first
 * @sgid_index: the source GID's place in that port's table
 * @flow_label: 20 bits
 * @dlid: the destination LID (InfiniBand)
 * @service_level: 4 bits
 * @hop_limit: sent as it is, even 0
 * @traffic_class: DSCP and ECN
 * @path_bits: the low bits of the source LID (InfiniBand)
 * @reserved: zero
 */
struct rdmareg_address_attr {
	__u8 dgid[16];
	__u32 port;
	__u32 sgid_index;
	__u32 flow_label;
	__u32 dlid;
	__u8 service_level;
	__u8 hop_limit;
	__u8 traffic_class;
	__u8 path_bits;
	__u32 reserved[3];
};

/**
 * struct rdmareg_resolve_attr - an address by IP; fixed size; 0 gives a default
 * @dst: the destination; its IP port is ignored
 * @src: the source. Default: the route's
 * @flow_label: 20 bits
 * @service_level: 4 bits
 * @hop_limit: default: the route's
 * @traffic_class: DSCP and ECN. Default: the port's ``default_roce_tos``
 * @reserved: zero
 */
struct rdmareg_resolve_attr {
	struct rdmareg_sockaddr dst;
	struct rdmareg_sockaddr src;
	__u32 flow_label;
	__u8 service_level;
	__u8 hop_limit;
	__u8 traffic_class;
	__u8 reserved[9];
};

/**
 * enum rdmareg_address_state - an address's state, as flags
 * @RDMAREG_ADDRESS_STALE: its source GID went, its next hop or that hop's MAC
 *	address changed, or its port went down. Nothing is sent through it any
 *	more; ask for the address again
 */
enum rdmareg_address_state {
	RDMAREG_ADDRESS_STALE = 1 << 0,
};

/**
 * struct rdmareg_address_info - an address
 * @attr: its attributes, with defaults filled in
 * @sgid: the source GID
 * @dmac: the next hop's MAC address (RoCE)
 * @vlan: the VLAN, or 0xffff
 * @gid_type: an &enum rdmareg_gid_type
 * @holders: references: one for each handle and each send in flight; 0 in a
 *	listing if it is idle
 * @id: its number in the domain; handles that share an address show the same
 * @state: &enum rdmareg_address_state
 */
struct rdmareg_address_info {
	struct rdmareg_address_attr attr;
	__u8 sgid[16];
	__u8 dmac[6];
	__u16 vlan;
	__u32 gid_type;
	__u32 holders;
	__u32 id;
	__u32 state;
};

/**
 * struct rdmareg_queue_attr - a conn's or dgram's sizes and class; fixed size
 * @depth: operations submitted and not yet reaped. Default 64, at most 1024
 * @receive_depth: messages that can wait to be received. Default 16, at most
 *	1024. One more is lost on a dgram, retried by a conn's peer, and ends the
 *	connection on iWARP
 * @max_message: bytes in one message, either way. Default 1024, at most 4096;
 *	on a dgram both are capped by the port's MTU
 * @tos: the IP type of service (DSCP and ECN) of a conn's packets. Default when
 *	connecting: the port's ``default_roce_tos``; when accepting: the listener's.
 *	On InfiniBand it is the QoS class of the path, which the connecting side
 *	chooses. On iWARP an accept can give only the listener's. Zero on a dgram,
 *	whose addresses have the class
 * @reserved: zero
 *
 * Zero gives each default.
 */
struct rdmareg_queue_attr {
	__u32 depth;
	__u32 receive_depth;
	__u32 max_message;
	__u8 tos;
	__u8 reserved[11];
};

/**
 * struct rdmareg_endpoint_info - a conn, dgram or listener
 * @local: the local IP address and port (conn, listener)
 * @peer: the peer's (conn), or that of a listener's oldest request
 * @device: the device, or that of a listener's oldest request
 * @qpn: the QP number (conn, dgram)
 * @qkey: the Q_Key (dgram)
 * @port: the device's port (conn, dgram)
 * @depth: the in-flight cap, or a listener's backlog
 * @max_message: bytes in one message (conn, dgram)
 * @pending: operations not yet reaped, or requests not yet accepted
 * @ended: 0 while it works, then the &enum rdmareg_cause that ended it
 * @reserved: zero
 */
struct rdmareg_endpoint_info {
	struct rdmareg_sockaddr local;
	struct rdmareg_sockaddr peer;
	char device[RDMAREG_NAME_MAX];
	__u32 qpn;
	__u32 qkey;
	__u32 port;
	__u32 depth;
	__u32 max_message;
	__u32 pending;
	__u32 ended;
	__u32 reserved;
};

/**
 * enum rdmareg_opcode - an operation
 * @RDMAREG_OP_READ: from the peer's memory into a region (conn)
 * @RDMAREG_OP_WRITE: from a region into the peer's memory (conn)
 * @RDMAREG_OP_FETCH_ADD: add to 8 aligned bytes of the peer's (conn)
 * @RDMAREG_OP_COMPARE_SWAP: replace 8 aligned bytes if they match (conn)
 * @RDMAREG_OP_SEND: a message, copied at submission (conn, dgram)
 */
enum rdmareg_opcode {
	RDMAREG_OP_READ = 1,
	RDMAREG_OP_WRITE,
	RDMAREG_OP_FETCH_ADD,
	RDMAREG_OP_COMPARE_SWAP,
	RDMAREG_OP_SEND,
};

/**
 * struct rdmareg_completion - a finished operation; fixed size
 * @cookie: as submitted
 * @value: what an atomic found at the peer
 * @opcode: as submitted
 * @error: 0, or a negative errno. A failure ends the endpoint
 * @cause: the &enum rdmareg_cause that goes with @error
 * @status: the device's work completion status, as ``IBV_WC_*``
 * @reserved: zero
 */
struct rdmareg_completion {
	__aligned_u64 cookie;
	__aligned_u64 value;
	__u32 opcode;
	__s32 error;
	__u32 cause;
	__u32 status;
	__aligned_u64 reserved;
};

/**
 * struct rdmareg_immediate - the immediate data of a message; fixed size
 * @opcode: 0 if the message has none, %RDMAREG_OP_SEND for a send with immediate
 *	data, or %RDMAREG_OP_WRITE for a write with it, whose message is empty
 * @value: the data in host byte order: ntohl() of the peer's ``imm_data``
 * @written: the bytes that the write has put in a region
 */
struct rdmareg_immediate {
	__u32 opcode;
	__u32 value;
	__u32 written;
};

/**
 * enum rdmareg_event_flags - why an endpoint is ready
 * @RDMAREG_EVENT_COMPLETION: a completion can be reaped
 * @RDMAREG_EVENT_MESSAGE: a message can be received
 * @RDMAREG_EVENT_REQUEST: a listener has a request
 * @RDMAREG_EVENT_ENDED: it has ended or its device was removed, and nothing more
 *	will arrive. It stays ready until it is closed
 */
enum rdmareg_event_flags {
	RDMAREG_EVENT_COMPLETION = 1 << 0,
	RDMAREG_EVENT_MESSAGE = 1 << 1,
	RDMAREG_EVENT_REQUEST = 1 << 2,
	RDMAREG_EVENT_ENDED = 1 << 3,
};

/* The most conns, dgrams and listeners of one open of the device. */
#define RDMAREG_MAX_ENDPOINTS 1024

/**
 * struct rdmareg_sender - where a datagram came from; fixed size
 * @header: the global route header as received. An IPv4 header is in its last
 *	20 bytes
 * @sgid: the sender's GID; all zero if there was no such header
 * @dgid: the GID that it was sent to
 * @qpn: the sender's QP
 * @port: the local port
 * @gid_type: an &enum rdmareg_gid_type
 * @flow_label: from the header
 * @slid: the sender's LID (InfiniBand)
 * @vlan: the VLAN, or 0xffff
 * @service_level: as received
 * @hop_limit: from the header
 * @traffic_class: from the header
 * @path_bits: the low bits of the LID that it was sent to (InfiniBand)
 * @reserved: zero
 * @immediate: the immediate data that came with it, if any
 */
struct rdmareg_sender {
	__u8 header[40];
	__u8 sgid[16];
	__u8 dgid[16];
	__u32 qpn;
	__u32 port;
	__u32 gid_type;
	__u32 flow_label;
	__u32 slid;
	__u16 vlan;
	__u8 service_level;
	__u8 hop_limit;
	__u8 traffic_class;
	__u8 path_bits;
	__u8 reserved[2];
	struct rdmareg_immediate immediate;
};

/**
 * enum rdmareg_pool_state - a pool's state, as flags
 * @RDMAREG_POOL_FENCED: it gives no more keys
 */
enum rdmareg_pool_state {
	RDMAREG_POOL_FENCED = 1 << 0,
};

/**
 * struct rdmareg_pool_info - a pool and its counters
 * @size: its MRs
 * @in_use: those that I/Os hold, or that are being replaced
 * @low_water: the fewest that were ever free
 * @state: &enum rdmareg_pool_state
 * @registrations: keys that were posted
 * @remote_invalidations: keys that a peer killed
 * @local_invalidations: keys that a LOCAL_INV killed
 * @quarantined: MRs that were destroyed because their key might have lived
 * @span_hits: I/Os that needed no key of their own
 */
struct rdmareg_pool_info {
	__u32 size;
	__u32 in_use;
	__u32 low_water;
	__u32 state;
	__aligned_u64 registrations;
	__aligned_u64 remote_invalidations;
	__aligned_u64 local_invalidations;
	__aligned_u64 quarantined;
	__aligned_u64 span_hits;
};

/**
 * enum rdmareg_span_state - a span's state, as flags
 * @RDMAREG_SPAN_USER: the memory is a process's
 * @RDMAREG_SPAN_REMOVED: its owner gave it up, and it waits for its leases
 * @RDMAREG_SPAN_RETIRED: it was revoked, or a peer killed one of its keys, so
 *	I/O in it is registered as any other is
 */
enum rdmareg_span_state {
	RDMAREG_SPAN_USER = 1 << 0,
	RDMAREG_SPAN_REMOVED = 1 << 1,
	RDMAREG_SPAN_RETIRED = 1 << 2,
};

/**
 * struct rdmareg_span_info - a span
 * @addr: the buffer's address in its process; 0 for kernel memory
 * @length: in bytes
 * @hits: the I/Os that have used it
 * @access: &enum rdmareg_access
 * @state: &enum rdmareg_span_state
 * @keys: the MRs that cover it
 * @leases: the I/Os that are using it
 * @pid: the process, or 0 if there is none that the caller can see
 * @max_io: an I/O inside it of up to this many bytes always hits
 */
struct rdmareg_span_info {
	__aligned_u64 addr;
	__aligned_u64 length;
	__aligned_u64 hits;
	__u32 access;
	__u32 state;
	__u32 keys;
	__u32 leases;
	__u32 pid;
	__u32 max_io;
};

/**
 * struct rdmareg_attach_point_info - an attach point, in a listing
 * @name: as published
 * @spans: the attached buffers
 * @access: the &enum rdmareg_access that the driver's peer gets to them
 */
struct rdmareg_attach_point_info {
	char name[RDMAREG_NAME_MAX];
	__u32 spans;
	__u32 access;
};

/**
 * enum rdmareg_type - kinds of object; expect unknown ones in a listing
 * @RDMAREG_TYPE_DOMAIN: a protection domain
 * @RDMAREG_TYPE_REGION: registered memory
 * @RDMAREG_TYPE_ADDRESS: an address handle
 * @RDMAREG_TYPE_LISTENER: a listener; it has no domain and is not listed
 * @RDMAREG_TYPE_CONN: a reliable connection
 * @RDMAREG_TYPE_DGRAM: a datagram endpoint
 * @RDMAREG_TYPE_POOL: a driver's per-I/O keys
 * @RDMAREG_TYPE_SPAN: preregistered memory of a driver; its keys are regions
 * @RDMAREG_TYPE_ATTACH_POINT: where processes can give a driver spans
 */
enum rdmareg_type {
	RDMAREG_TYPE_DOMAIN = 1,
	RDMAREG_TYPE_REGION,
	RDMAREG_TYPE_ADDRESS,
	RDMAREG_TYPE_LISTENER,
	RDMAREG_TYPE_CONN,
	RDMAREG_TYPE_DGRAM,
	RDMAREG_TYPE_POOL,
	RDMAREG_TYPE_SPAN,
	RDMAREG_TYPE_ATTACH_POINT,
};

/**
 * enum rdmareg_domain_state - a domain's state, as flags
 * @RDMAREG_DOMAIN_USER: a process made it, not a driver
 * @RDMAREG_DOMAIN_REMOVED: its device is waiting for it to go
 */
enum rdmareg_domain_state {
	RDMAREG_DOMAIN_USER = 1 << 0,
	RDMAREG_DOMAIN_REMOVED = 1 << 1,
};

/**
 * struct rdmareg_domain_info - a domain, in a listing
 * @device: the device's name
 * @owner: the client's name, or the process's: any bytes, ended by a NUL
 * @pid: the process, or 0 if the caller cannot see it
 * @uid: its user
 * @state: &enum rdmareg_domain_state
 * @holders: references, including one for each object in it
 * @registrations: regions made in it so far
 * @revocations: regions revoked while they were still held
 */
struct rdmareg_domain_info {
	char device[RDMAREG_NAME_MAX];
	char owner[RDMAREG_NAME_MAX];
	__u32 pid;
	__u32 uid;
	__u32 state;
	__u32 holders;
	__aligned_u64 registrations;
	__aligned_u64 revocations;
};

/**
 * struct rdmareg_listener_info - a process's listener, in a listing
 * @local: the address and port that it listens on
 * @owner: the process's name: any bytes, ended by a NUL
 * @pid: the process, or 0 if the caller cannot see it
 * @uid: its user
 * @backlog: how many requests may wait
 * @pending: how many do
 * @ended: 0, or the &enum rdmareg_cause that ended it
 * @reserved: zero
 */
struct rdmareg_listener_info {
	struct rdmareg_sockaddr local;
	char owner[RDMAREG_NAME_MAX];
	__u32 pid;
	__u32 uid;
	__u32 backlog;
	__u32 pending;
	__u32 ended;
	__u32 reserved;
};

/* The keys of this entry are filled in: the caller's user owns it. */
#define RDMAREG_ENTRY_KEYS (1U << 0)

/**
 * struct rdmareg_entry - one object in a listing
 * @type: an &enum rdmareg_type, which selects the member of @info
 * @flags: %RDMAREG_ENTRY_KEYS
 * @domain: the number of its domain
 * @id: its number in that domain; 0 for the domain itself
 * @info: its description
 * @info.domain: a domain
 * @info.region: a region
 * @info.address: an address
 * @info.endpoint: a conn or dgram
 * @info.pool: a pool
 * @info.span: a span
 * @info.attach_point: an attach point
 * @info.room: fixes the size
 */
struct rdmareg_entry {
	__u32 type;
	__u32 flags;
	__u32 domain;
	__u32 id;
	union {
		struct rdmareg_domain_info domain;
		struct rdmareg_region_info region;
		struct rdmareg_address_info address;
		struct rdmareg_endpoint_info endpoint;
		struct rdmareg_pool_info pool;
		struct rdmareg_span_info span;
		struct rdmareg_attach_point_info attach_point;
		__u8 room[240];
	} info;
};

/**
 * enum rdmareg_holder_type - what holds a region; expect unknown ones
 * @RDMAREG_HOLDER_HANDLE: a process's handle, whose number is the id
 * @RDMAREG_HOLDER_WINDOW: the window with that id
 * @RDMAREG_HOLDER_SPAN: the span with that id, of which it is a key
 * @RDMAREG_HOLDER_OPERATIONS: operations under way on the conn with that id
 * @RDMAREG_HOLDER_BORROWERS: a driver's loans of its MR. They are not
 *	references, but a revocation waits for them
 */
enum rdmareg_holder_type {
	RDMAREG_HOLDER_HANDLE = 1,
	RDMAREG_HOLDER_WINDOW,
	RDMAREG_HOLDER_SPAN,
	RDMAREG_HOLDER_OPERATIONS,
	RDMAREG_HOLDER_BORROWERS,
};

/**
 * struct rdmareg_holder - one hold on a region
 * @region: the region's number in its domain
 * @type: an &enum rdmareg_holder_type
 * @id: as the type says, or 0
 * @count: how many references or loans it has
 */
struct rdmareg_holder {
	__u32 region;
	__u32 type;
	__u32 id;
	__u32 count;
};

#define RDMAREG_IOC_TYPE 0x1b
/* ib_core owns this type's low numbers. */
#define RDMAREG_IOC_BASE 0x80
#define RDMAREG_IOC(n) _IO(RDMAREG_IOC_TYPE, RDMAREG_IOC_BASE + (n))

/**
 * struct rdmareg_ioc - the start of every ioctl's struct
 * @size: the size of the whole struct, at most 4096
 * @flags: as each ioctl defines them
 * @error: 0, or the address of a &struct rdmareg_error, written on failure.
 *	If these first 16 bytes cannot be read, there is only EFAULT
 * @handle: the object to act on; 0 where the ioctl takes none
 * @reserved: zero
 */
struct rdmareg_ioc {
	__u32 size;
	__u32 flags;
	__aligned_u64 error;
	__u32 handle;
	__u32 reserved;
};

/**
 * struct rdmareg_ioc_array - an array in the caller's memory
 * @ptr: its address
 * @count: its elements
 * @size: the size of one, at most 4096
 */
struct rdmareg_ioc_array {
	__aligned_u64 ptr;
	__u32 count;
	__u32 size;
};

/**
 * DOC: Ioctls with no body
 *
 * These take a bare &struct rdmareg_ioc.
 *
 * %RDMAREG_IOC_DESTROY gives up any handle. An object goes when nothing else
 * holds it: a domain after all that was made in it, a region after its windows,
 * a region or address after the operations that use it. A conn, dgram or
 * listener ends at once.
 *
 * %RDMAREG_IOC_REVOKE kills a region's keys and those of its windows, or every
 * key of a domain. Before it returns, each such region unpins what it pinned.
 * It can be repeated, and new objects can still be made in the domain.
 *
 * %RDMAREG_IOC_SHUTDOWN ends a conn, dgram or listener and wakes its waiters.
 * When it returns, every operation has completed and can be reaped.
 */
#define RDMAREG_IOC_DESTROY RDMAREG_IOC(0)
#define RDMAREG_IOC_REVOKE RDMAREG_IOC(1)
#define RDMAREG_IOC_SHUTDOWN RDMAREG_IOC(2)

/**
 * struct rdmareg_ioc_list - list devices, GIDs, objects or listeners
 * @hdr: the header
 * @entries: the array to fill
 * @cursor: 0 at first, then the last call's @out_cursor
 * @out_cursor: where to go on
 * @out_count: the elements filled; fewer than there was room for at the end
 * @reserved: zero
 *
 * %RDMAREG_IOC_LIST_DEVICES takes no handle and gives a
 * &struct rdmareg_device_info for each device in the caller's network
 * namespace.
 *
 * %RDMAREG_IOC_LIST_GIDS takes a domain and gives a &struct rdmareg_gid_info
 * for each GID of its device in that namespace.
 *
 * %RDMAREG_IOC_LIST_OBJECTS takes no handle and gives a &struct rdmareg_entry
 * for each domain of the caller's user whose process is visible in the caller's
 * PID namespace, followed by those for what is in it. With CAP_SYS_ADMIN it also
 * gives all others, without keys.
 *
 * %RDMAREG_IOC_LIST_LISTENERS takes no handle and gives a
 * &struct rdmareg_listener_info for each listener of a process, by the same rule.
 */
struct rdmareg_ioc_list {
	struct rdmareg_ioc hdr;
	struct rdmareg_ioc_array entries;
	__aligned_u64 cursor;
	__aligned_u64 out_cursor;
	__u32 out_count;
	__u32 reserved;
};

#define RDMAREG_IOC_LIST_DEVICES RDMAREG_IOC(3)
#define RDMAREG_IOC_LIST_GIDS RDMAREG_IOC(4)
#define RDMAREG_IOC_LIST_OBJECTS RDMAREG_IOC(5)
#define RDMAREG_IOC_LIST_LISTENERS RDMAREG_IOC(34)

/**
 * struct rdmareg_ioc_list_holders - list what holds the regions of a domain
 * @list: as for any listing, with no handle; it gives &struct rdmareg_holder
 * @domain: the domain's number. One that %RDMAREG_IOC_LIST_OBJECTS would not
 *	show has no holders
 * @reserved: zero
 *
 * References that a driver took for itself, or that a call has while it runs,
 * are not listed: they are the rest of the region's ``holders``.
 */
struct rdmareg_ioc_list_holders {
	struct rdmareg_ioc_list list;
	__u32 domain;
	__u32 reserved;
};

#define RDMAREG_IOC_LIST_HOLDERS RDMAREG_IOC(32)

/**
 * struct rdmareg_ioc_query - describe an object
 * @hdr: the header
 * @info: an array of one element, to fill
 *
 * %RDMAREG_IOC_QUERY_DEVICE takes a domain and gives a
 * &struct rdmareg_device_info. %RDMAREG_IOC_QUERY_REGION gives a
 * &struct rdmareg_region_info, %RDMAREG_IOC_QUERY_ADDRESS a
 * &struct rdmareg_address_info, and %RDMAREG_IOC_QUERY_ENDPOINT a
 * &struct rdmareg_endpoint_info for a conn, dgram or listener.
 *
 * %RDMAREG_IOC_QUERY_TOKEN takes a region with a live remote key, and gives the
 * %RDMAREG_TOKEN_SIZE bytes of its token's binary form.
 */
struct rdmareg_ioc_query {
	struct rdmareg_ioc hdr;
	struct rdmareg_ioc_array info;
};

#define RDMAREG_IOC_QUERY_DEVICE RDMAREG_IOC(6)
#define RDMAREG_IOC_QUERY_REGION RDMAREG_IOC(7)
#define RDMAREG_IOC_QUERY_ADDRESS RDMAREG_IOC(8)
#define RDMAREG_IOC_QUERY_ENDPOINT RDMAREG_IOC(9)
#define RDMAREG_IOC_QUERY_TOKEN RDMAREG_IOC(31)

/**
 * struct rdmareg_ioc_domain_create - make a protection domain
 * @hdr: the header, with no handle
 * @device: the device's name, or empty
 * @ip: a local IP address of the device, or a remote one that it reaches; or
 *	AF_UNSPEC. The device must match all that is given, and be the only one
 * @out_handle: the domain
 * @reserved: zero
 */
struct rdmareg_ioc_domain_create {
	struct rdmareg_ioc hdr;
	char device[RDMAREG_NAME_MAX];
	struct rdmareg_sockaddr ip;
	__u32 out_handle;
	__u32 reserved;
};

#define RDMAREG_IOC_DOMAIN_CREATE RDMAREG_IOC(10)

/* Use the given iova. Without this, a process's region is at its address. */
#define RDMAREG_REGION_CREATE_IOVA (1U << 0)

/**
 * struct rdmareg_ioc_region_create - register the caller's memory
 * @hdr: the header, with a domain; flags: %RDMAREG_REGION_CREATE_IOVA
 * @addr: the first byte
 * @length: in bytes
 * @iova: must have the page offset of @addr; 0 without the flag
 * @access: &enum rdmareg_access
 * @conn: 0, or a conn of the domain for a fast registration to go through
 * @out_handle: the region
 * @out_lkey: its local key
 * @out_rkey: its remote key; 0 without a remote right
 * @reserved: zero
 * @deadline_ms: 0, or as in &struct rdmareg_ioc_deadline
 *
 * The pages are pinned and charged to the caller's RLIMIT_MEMLOCK.
 *
 * %RDMAREG_IOC_WINDOW_CREATE takes the same struct, with a region that has
 * %RDMAREG_ACCESS_MW_BIND in the header and an offset into it in @addr. It makes
 * a region over that part, with keys of its own, that holds its parent and pins
 * nothing more. The rights may exceed the parent's, except that a window which
 * can be written needs %RDMAREG_ACCESS_LOCAL_WRITE in its parent, and then has
 * it too. By default its bytes have the iovas that they have in the parent.
 */
struct rdmareg_ioc_region_create {
	struct rdmareg_ioc hdr;
	__aligned_u64 addr;
	__aligned_u64 length;
	__aligned_u64 iova;
	__u32 access;
	__u32 conn;
	__u32 out_handle;
	__u32 out_lkey;
	__u32 out_rkey;
	__u32 reserved;
	__aligned_u64 deadline_ms;
};

#define RDMAREG_IOC_REGION_CREATE RDMAREG_IOC(11)
#define RDMAREG_IOC_WINDOW_CREATE RDMAREG_IOC(27)

/**
 * struct rdmareg_ioc_deadline - set, move or clear a region's deadline
 * @hdr: the header, with a region or window that is not revoked
 * @deadline_ms: the time from now after which the kernel revokes it, or 0 for
 *	never. Time spent in suspend counts
 */
struct rdmareg_ioc_deadline {
	struct rdmareg_ioc hdr;
	__aligned_u64 deadline_ms;
};

#define RDMAREG_IOC_DEADLINE RDMAREG_IOC(28)

/**
 * struct rdmareg_ioc_region - one region of a batch
 * @addr: the first byte
 * @length: in bytes
 * @iova: must have the page offset of @addr; 0 without the flag
 * @deadline_ms: 0, or as in &struct rdmareg_ioc_deadline
 * @access: &enum rdmareg_access
 * @flags: %RDMAREG_REGION_CREATE_IOVA
 * @out_handle: the region
 * @out_lkey: its local key
 * @out_rkey: its remote key; 0 without a remote right
 * @reserved: zero
 */
struct rdmareg_ioc_region {
	__aligned_u64 addr;
	__aligned_u64 length;
	__aligned_u64 iova;
	__aligned_u64 deadline_ms;
	__u32 access;
	__u32 flags;
	__u32 out_handle;
	__u32 out_lkey;
	__u32 out_rkey;
	__u32 reserved;
};

/**
 * struct rdmareg_ioc_batch - register or release many regions, all or none
 * @hdr: the header
 * @elements: at most %RDMAREG_BATCH_MAX
 * @conn: as in &struct rdmareg_ioc_region_create; 0 when releasing
 * @reserved: zero
 *
 * %RDMAREG_IOC_REGION_CREATE_BATCH takes a domain, and makes a region for each
 * &struct rdmareg_ioc_region.
 *
 * %RDMAREG_IOC_REGION_DESTROY_BATCH takes no handle, and does what
 * %RDMAREG_IOC_DESTROY does to each element: the __u32 handle of a region.
 *
 * The error's index names the element at fault.
 */
struct rdmareg_ioc_batch {
	struct rdmareg_ioc hdr;
	struct rdmareg_ioc_array elements;
	__u32 conn;
	__u32 reserved;
};

#define RDMAREG_IOC_REGION_CREATE_BATCH RDMAREG_IOC(29)
#define RDMAREG_IOC_REGION_DESTROY_BATCH RDMAREG_IOC(30)

/**
 * struct rdmareg_ioc_address_create - make an address from attributes
 * @hdr: the header, with a domain
 * @attr: the attributes
 * @timeout_ms: for finding the next hop's MAC address
 * @out_handle: a new handle; equal requests share the address behind it
 */
struct rdmareg_ioc_address_create {
	struct rdmareg_ioc hdr;
	struct rdmareg_address_attr attr;
	__s32 timeout_ms;
	__u32 out_handle;
};

#define RDMAREG_IOC_ADDRESS_CREATE RDMAREG_IOC(12)

/**
 * struct rdmareg_ioc_address_resolve - make an address from an IP address
 * @hdr: the header, with a domain on a RoCE device
 * @attr: the destination and options
 * @timeout_ms: for finding the next hop's MAC address
 * @out_handle: the address
 */
struct rdmareg_ioc_address_resolve {
	struct rdmareg_ioc hdr;
	struct rdmareg_resolve_attr attr;
	__s32 timeout_ms;
	__u32 out_handle;
};

#define RDMAREG_IOC_ADDRESS_RESOLVE RDMAREG_IOC(13)

/**
 * struct rdmareg_ioc_address_reply - make the address that answers a datagram
 * @hdr: the header, with a domain
 * @sender: as %RDMAREG_IOC_RECEIVE gave it
 * @timeout_ms: for finding the next hop's MAC address
 * @out_handle: the address
 */
struct rdmareg_ioc_address_reply {
	struct rdmareg_ioc hdr;
	struct rdmareg_sender sender;
	__s32 timeout_ms;
	__u32 out_handle;
};

#define RDMAREG_IOC_ADDRESS_REPLY RDMAREG_IOC(14)

/**
 * struct rdmareg_ioc_listen - listen for connections, in rdma_cm's TCP space
 * @hdr: the header, with no handle
 * @local: where; may be a wildcard, and port 0 picks a free port
 * @backlog: requests that can wait; more are refused. 0 is 16; at most 1024
 * @out_handle: the listener
 * @tos: the type of service of its conns. 0 is the peer's on RoCE
 * @reserved: zero
 */
struct rdmareg_ioc_listen {
	struct rdmareg_ioc hdr;
	struct rdmareg_sockaddr local;
	__u32 backlog;
	__u32 out_handle;
	__u8 tos;
	__u8 reserved[7];
};

#define RDMAREG_IOC_LISTEN RDMAREG_IOC(15)

/**
 * struct rdmareg_ioc_accept - accept a connection into a domain
 * @hdr: the header, with the domain
 * @queue: the conn's sizes
 * @listener_fd: the open of the device that has the listener; -1 for this one
 * @listener: the listener's handle there
 * @timeout_ms: for a request on the domain's device; others stay queued
 * @out_handle: the conn
 *
 * It returns once the reply is sent. Operations may be submitted at once, and
 * a peer that never finishes connecting ends the conn, not this call.
 */
struct rdmareg_ioc_accept {
	struct rdmareg_ioc hdr;
	struct rdmareg_queue_attr queue;
	__s32 listener_fd;
	__u32 listener;
	__s32 timeout_ms;
	__u32 out_handle;
};

#define RDMAREG_IOC_ACCEPT RDMAREG_IOC(16)

/**
 * struct rdmareg_ioc_connect - connect to a listener
 * @hdr: the header, with a domain
 * @dst: the peer's IP address and port
 * @src: the local one, or AF_UNSPEC
 * @queue: the conn's sizes
 * @timeout_ms: for the whole of it
 * @out_handle: the conn
 */
struct rdmareg_ioc_connect {
	struct rdmareg_ioc hdr;
	struct rdmareg_sockaddr dst;
	struct rdmareg_sockaddr src;
	struct rdmareg_queue_attr queue;
	__s32 timeout_ms;
	__u32 out_handle;
};

#define RDMAREG_IOC_CONNECT RDMAREG_IOC(17)

/**
 * struct rdmareg_ioc_dgram_create - make a datagram endpoint
 * @hdr: the header, with a domain
 * @queue: its sizes
 * @port: the device's port; 0 is the first
 * @qkey: the Q_Key that senders must give. The top bit needs CAP_NET_RAW
 * @out_handle: the dgram
 * @reserved: zero
 */
struct rdmareg_ioc_dgram_create {
	struct rdmareg_ioc hdr;
	struct rdmareg_queue_attr queue;
	__u32 port;
	__u32 qkey;
	__u32 out_handle;
	__u32 reserved;
};

#define RDMAREG_IOC_DGRAM_CREATE RDMAREG_IOC(18)

/**
 * struct rdmareg_ioc_op - an operation; fields that it does not use must be 0
 * @cookie: returned in its completion
 * @opcode: an &enum rdmareg_opcode
 * @flags: none is defined
 * @offset: the first byte in @region (read, write)
 * @data: the message's address (send)
 * @remote_addr: the iova at the peer (read, write, atomics)
 * @operand: what to add, or to compare with (atomics)
 * @swap: what to store (compare-swap)
 * @length: in bytes (read, write, send)
 * @region: the local region (read, write)
 * @rkey: the peer's key (read, write, atomics)
 * @address: where to send (dgram)
 * @qpn: the receiver's QP (dgram)
 * @qkey: the receiver's Q_Key (dgram). The top bit needs CAP_NET_RAW
 */
struct rdmareg_ioc_op {
	__aligned_u64 cookie;
	__u32 opcode;
	__u32 flags;
	__aligned_u64 offset;
	__aligned_u64 data;
	__aligned_u64 remote_addr;
	__aligned_u64 operand;
	__aligned_u64 swap;
	__u32 length;
	__u32 region;
	__u32 rkey;
	__u32 address;
	__u32 qpn;
	__u32 qkey;
};

/**
 * struct rdmareg_ioc_submit - start operations, all or none
 * @hdr: the header, with a conn or dgram
 * @ops: &struct rdmareg_ioc_op elements, started in order
 *
 * It does not wait. After a success, each operation has exactly one
 * completion, also if the endpoint fails. A stale address gives ESTALE.
 */
struct rdmareg_ioc_submit {
	struct rdmareg_ioc hdr;
	struct rdmareg_ioc_array ops;
};

#define RDMAREG_IOC_SUBMIT RDMAREG_IOC(19)

/* Go on waiting after a signal handler that has SA_RESTART. */
#define RDMAREG_REAP_RESTART (1U << 0)

/**
 * struct rdmareg_ioc_reap - take completions, in the order of submission
 * @hdr: the header, with a conn or dgram; flags: %RDMAREG_REAP_RESTART
 * @completions: &struct rdmareg_completion elements to fill
 * @min: how many to wait for; at most the array's count
 * @timeout_ms: how long
 * @out_count: the elements filled
 * @reserved: zero
 *
 * If a timeout, a signal or the endpoint's end cuts the wait short, it takes
 * what there is, and fails only if that is nothing.
 */
struct rdmareg_ioc_reap {
	struct rdmareg_ioc hdr;
	struct rdmareg_ioc_array completions;
	__u32 min;
	__s32 timeout_ms;
	__u32 out_count;
	__u32 reserved;
};

#define RDMAREG_IOC_REAP RDMAREG_IOC(20)

/* Without this, a conn's message that has immediate data gives ENOMSG and stays. */
#define RDMAREG_RECEIVE_IMMEDIATE (1U << 0)

/**
 * struct rdmareg_ioc_receive - take the next message
 * @hdr: the header, with a conn or dgram; flags: %RDMAREG_RECEIVE_IMMEDIATE
 * @data: the buffer's address
 * @length: its size. A longer message gives ENOBUFS and stays
 * @timeout_ms: how long to wait
 * @out_length: the message's length
 * @reserved: zero
 * @out_sender: where a datagram came from; on a conn, only the immediate data
 *
 * Messages that arrived before the endpoint ended can still be taken.
 */
struct rdmareg_ioc_receive {
	struct rdmareg_ioc hdr;
	__aligned_u64 data;
	__u32 length;
	__s32 timeout_ms;
	__u32 out_length;
	__u32 reserved;
	struct rdmareg_sender out_sender;
};

#define RDMAREG_IOC_RECEIVE RDMAREG_IOC(21)

/**
 * struct rdmareg_ioc_event - an endpoint that is ready
 * @handle: a conn, dgram or listener
 * @events: &enum rdmareg_event_flags
 */
struct rdmareg_ioc_event {
	__u32 handle;
	__u32 events;
};

/**
 * struct rdmareg_ioc_ready - list the endpoints that make the descriptor readable
 * @hdr: the header, with no handle
 * @events: &struct rdmareg_ioc_event elements to fill
 * @out_count: the elements filled
 * @reserved: zero
 *
 * It does not wait, and idle endpoints add nothing to its cost. An endpoint is
 * listed for as long as it is ready. Those that do not fit come first next time.
 */
struct rdmareg_ioc_ready {
	struct rdmareg_ioc hdr;
	struct rdmareg_ioc_array events;
	__u32 out_count;
	__u32 reserved;
};

#define RDMAREG_IOC_READY RDMAREG_IOC(33)

/* The driver's peer may only read the buffer, which may then be read-only. */
#define RDMAREG_ATTACH_READ_ONLY (1U << 0)

/**
 * struct rdmareg_ioc_attach - register a buffer once with a driver
 * @hdr: the header, with no handle; flags: %RDMAREG_ATTACH_READ_ONLY
 * @name: the driver's attach point
 * @addr: the first byte
 * @length: in bytes
 * @out_handle: the span
 * @reserved: zero
 *
 * Direct I/O through that driver from inside the buffer then needs no
 * registration. In return the driver's peer can reach the whole buffer at any
 * time, so this needs CAP_SYS_ADMIN. The caller gets no key. The pages are
 * pinned and charged to RLIMIT_MEMLOCK, until the handle is destroyed and the
 * I/O that uses them is over.
 *
 * %RDMAREG_IOC_QUERY_SPAN takes the handle and a &struct rdmareg_ioc_query, and
 * gives a &struct rdmareg_span_info; ENODEV once the driver has withdrawn.
 */
struct rdmareg_ioc_attach {
	struct rdmareg_ioc hdr;
	char name[RDMAREG_NAME_MAX];
	__aligned_u64 addr;
	__aligned_u64 length;
	__u32 out_handle;
	__u32 reserved;
};

#define RDMAREG_IOC_ATTACH RDMAREG_IOC(22)
#define RDMAREG_IOC_QUERY_SPAN RDMAREG_IOC(23)

/**
 * DOC: Ended keys
 *
 * A process can map %RDMAREG_ENDED_SIZE bytes of /dev/rdmareg, read-only and
 * shared, at offset 0. They hold a &struct rdmareg_ended_map. A child of fork()
 * does not inherit the mapping.
 *
 * Each region that is made after the first mmap() has a bit there. The bit is set
 * before a call returns that revokes the region, revokes any domain of this open,
 * changes the region's deadline or removes its device.
 *
 * Bit 0 is set for good once a removal has taken any object of this open. The
 * descriptor then polls ``POLLPRI``.
 */

#define RDMAREG_ENDED_SIZE (132 * 1024)

/**
 * struct rdmareg_ended_map - what a registration cache maps of /dev/rdmareg
 * @user_kmem: the bytes charged to the user when this open last made an object
 * @user_limit: the limit on those at that time; all ones if it did not apply
 * @reserved: zero
 * @bits: bit ``h % 8`` of byte ``h / 8`` belongs to handle h
 */
struct rdmareg_ended_map {
	__aligned_u64 user_kmem;
	__aligned_u64 user_limit;
	__aligned_u64 reserved[6];
	__u8 bits[];
};

/**
 * DOC: Watches
 *
 * A watch tells a process, with no system call, that the pages behind a range
 * of its addresses may have changed. Watches are in a module of their own,
 * rdmareg_watch, which needs no RDMA module. The ``RDMAREG_IOC_WATCH*`` ioctls
 * work only on its node, /dev/rdmareg-watch.
 *
 * %RDMAREG_IOC_WATCH_TABLE gives the open a &struct rdmareg_watch_table, which
 * the process maps read-only and shared, at offset 0. A child of fork() does not
 * inherit the mapping. %RDMAREG_IOC_WATCH sets a slot, and returns the value
 * that its word keeps until the watch fires. That happens before the call that
 * changes the pages returns. A word never has the same value twice.
 *
 * Many events fire a watch and leave pinned pages in place. To tell those apart,
 * set the watch, register the memory and call %RDMAREG_IOC_WATCH_RECORD. When the
 * watch has fired, %RDMAREG_IOC_WATCH_CHECK arms it again if the pages are the same.
 *
 * The descriptor polls readable while %RDMAREG_IOC_WATCH_EVENTS may have slots
 * to report.
 */

#define RDMAREG_WATCH_PATH "/dev/rdmareg-watch"
#define RDMAREG_WATCH_MAX_SLOTS (1U << 21)

/**
 * struct rdmareg_watch_table - what a process maps
 * @events: how many times a watch has fired. When a call that changed watched
 *	pages returns, this has moved and the slot is there to be taken
 * @memlock: the bytes that the process could pin when it last set a watch; all
 *	ones if RLIMIT_MEMLOCK did not apply
 * @pinned: the bytes that it had pinned at that time
 * @reserved: zero
 * @words: one for each slot
 */
struct rdmareg_watch_table {
	__aligned_u64 events;
	__aligned_u64 memlock;
	__aligned_u64 pinned;
	__aligned_u64 reserved[5];
	__aligned_u64 words[];
};

/**
 * enum rdmareg_watch_table_flags - what a table is for, in listings
 * @RDMAREG_WATCH_TABLE_VERBS: each watched range is that of a libibverbs MR
 */
enum rdmareg_watch_table_flags {
	RDMAREG_WATCH_TABLE_VERBS = 1 << 0,
};

/**
 * struct rdmareg_ioc_watch_table - make the watch table, once
 * @hdr: the header, with no handle, and &enum rdmareg_watch_table_flags
 * @slots: from 1 to %RDMAREG_WATCH_MAX_SLOTS
 * @reserved: zero
 */
struct rdmareg_ioc_watch_table {
	struct rdmareg_ioc hdr;
	__u32 slots;
	__u32 reserved;
};

#define RDMAREG_IOC_WATCH_TABLE RDMAREG_IOC(24)

/**
 * struct rdmareg_ioc_watch - set or clear a watch
 * @hdr: the header, with no handle
 * @addr: the first byte; it need not be mapped, but may carry no tag
 * @length: in bytes; 0 only clears the slot
 * @slot: the slot, whose earlier watch ends, even if this call then runs out of
 *	memory
 * @reserved: zero
 * @out_generation: the word's value until the watch fires
 *
 * It returns once no change to the range is under way. So pages that are pinned
 * afterwards are the right ones for as long as the word keeps that value.
 */
struct rdmareg_ioc_watch {
	struct rdmareg_ioc hdr;
	__aligned_u64 addr;
	__aligned_u64 length;
	__u32 slot;
	__u32 reserved;
	__aligned_u64 out_generation;
};

#define RDMAREG_IOC_WATCH RDMAREG_IOC(25)

/**
 * struct rdmareg_ioc_watch_events - take the slots whose watches have fired
 * @hdr: the header, with no handle
 * @slots: __u32 elements to fill. A slot may have been set again since
 * @out_count: the elements filled; fewer than there was room for at the end
 * @reserved: zero
 */
struct rdmareg_ioc_watch_events {
	struct rdmareg_ioc hdr;
	struct rdmareg_ioc_array slots;
	__u32 out_count;
	__u32 reserved;
};

#define RDMAREG_IOC_WATCH_EVENTS RDMAREG_IOC(26)

/**
 * enum rdmareg_watch_record_flags - the rights that a check asks for
 * @RDMAREG_WATCH_RECORD_WRITE: the device may write to the pages
 */
enum rdmareg_watch_record_flags {
	RDMAREG_WATCH_RECORD_WRITE = 1 << 0,
};

/**
 * enum rdmareg_watch_range_flags - what a record found
 * @RDMAREG_WATCH_DONTFORK: a child of fork() would lack the range's first page
 */
enum rdmareg_watch_range_flags {
	RDMAREG_WATCH_DONTFORK = 1 << 0,
};

/**
 * struct rdmareg_ioc_watch_frames - record or check the pages under a watch
 * @hdr: the header, with no handle. Only a record has flags, which are
 *	&enum rdmareg_watch_record_flags
 * @slot: the slot
 * @reserved: zero
 * @out_generation: the word's value until the watch fires, or 0 if the pages are
 *	not known to be the registered ones
 * @out_flags: from a record, &enum rdmareg_watch_range_flags
 * @reserved2: zero
 *
 * %RDMAREG_IOC_WATCH_RECORD notes which page frames are mapped in the range. It
 * gives 0 if the watch has fired or is not set, and fails with EFAULT if a page is
 * not present. It pins nothing: a check means something only while the caller's
 * registration pins those frames.
 *
 * %RDMAREG_IOC_WATCH_CHECK arms a fired watch again, and pins the range for a
 * moment with the recorded rights. If that is refused or finds another frame, it
 * disarms the watch, forgets the record and gives 0. It fills no hole. A change
 * during the check fires the watch as usual, so compare the word afterwards.
 */
struct rdmareg_ioc_watch_frames {
	struct rdmareg_ioc hdr;
	__u32 slot;
	__u32 reserved;
	__aligned_u64 out_generation;
	__u32 out_flags;
	__u32 reserved2;
};

#define RDMAREG_IOC_WATCH_RECORD RDMAREG_IOC(96)
#define RDMAREG_IOC_WATCH_CHECK RDMAREG_IOC(97)

/**
 * struct rdmareg_watch_info - a watch table, in a listing
 * @bytes: of whole pages, counted for each watch
 * @pid: of the process that made it, or 0 if the caller cannot see that
 * @uid: that process's user
 * @flags: &enum rdmareg_watch_table_flags
 * @slots: the size of the table
 * @watches: the slots that are set, whether or not they have fired
 * @reserved: zero
 * @owner: that process's name, which may hold any byte
 *
 * %RDMAREG_IOC_WATCH_LIST takes a &struct rdmareg_ioc_list. It gives the tables of
 * the caller's user whose process is in the caller's PID namespace, and with
 * CAP_SYS_ADMIN all tables.
 */
struct rdmareg_watch_info {
	__aligned_u64 bytes;
	__u32 pid;
	__u32 uid;
	__u32 flags;
	__u32 slots;
	__u32 watches;
	__u32 reserved;
	char owner[RDMAREG_NAME_MAX];
};

#define RDMAREG_IOC_WATCH_LIST RDMAREG_IOC(98)

#endif /* _UAPI_LINUX_RDMAREG_H */
