/* SPDX-License-Identifier: (GPL-2.0 WITH Linux-syscall-note) OR BSD-2-Clause */
#ifndef _UAPI_LINUX_RDMAREG_H
#define _UAPI_LINUX_RDMAREG_H

#include <linux/ioctl.h>
#include <linux/types.h>

/**
 * DOC: General ioctl format
 *
 * Every ioctl of /dev/rdmareg takes one struct, which starts with
 * &struct rdmareg_ioc and has the same layout on 32 and 64 bits. Fields named
 * ``out_*`` are written on success. Fields named ``reserved*`` must be zero.
 *
 * Structs grow only at their end, and every size that was ever released stays
 * valid. The kernel treats missing fields as zero, and writes nothing past the
 * given size. It accepts a longer struct than it knows if the extra bytes are
 * zero, so clear the whole struct first. An array is passed with the size of
 * its elements, which grow by the same rule; the kernel zeroes the part of an
 * output element that it does not know. Structs marked "fixed size" grow only
 * into their reserved fields.
 *
 * An ioctl returns 0, or fails with an errno and an &enum rdmareg_cause. A
 * failed ioctl changes nothing and consumes no completion or message, with
 * these exceptions. Revoking a domain continues after an error. A peer may have
 * seen a connect or accept that then failed. And if another thread makes the
 * ioctl's struct unwritable during the call, what the call consumed is lost.
 *
 * Objects are named by handles: small positive integers that are private to one
 * open file, and are reused after %RDMAREG_IOC_DESTROY. An open file belongs to
 * the address space that opened it, so a child of fork() can only close it. The
 * last close destroys all of the file's objects. When an RDMA device is
 * removed, every ioctl on its objects gives ENODEV, except
 * %RDMAREG_IOC_DESTROY.
 *
 * Timeouts are in milliseconds. With 0 an ioctl does not wait for a peer, so a
 * connect fails, and creating an address needs a neighbour that is already
 * known. With a negative timeout it waits without limit. A signal handler ends
 * any wait with EINTR, and the remaining time is then left in ``timeout_ms``,
 * as in select().
 *
 * The descriptor polls readable while one of its listeners has a connection
 * request, one of its conns or dgrams has a completion or a message, or any of
 * these has ended. %RDMAREG_IOC_READY tells which objects those are.
 */

#define RDMAREG_DEVICE_PATH "/dev/rdmareg"
/*
 * The buffer size for the name of a device or of a domain's owner, with its
 * NUL.
 */
#define RDMAREG_NAME_MAX 64

/**
 * enum rdmareg_cause - why a call failed
 * @RDMAREG_CAUSE_NONE: nothing failed
 * @RDMAREG_CAUSE_UNKNOWN_COMMAND: ENOTTY, no such ioctl
 * @RDMAREG_CAUSE_SHORT_STRUCT: EINVAL, a struct has ``value`` bytes and needs
 *	``limit``
 * @RDMAREG_CAUSE_UNKNOWN_TAIL: E2BIG, a struct has nonzero bytes after the
 *	first ``limit``
 * @RDMAREG_CAUSE_UNKNOWN_FLAG: EOPNOTSUPP, the flags in ``value`` are not
 *	defined
 * @RDMAREG_CAUSE_RESERVED: EOPNOTSUPP, a reserved or unused field is not zero
 * @RDMAREG_CAUSE_BAD_POINTER: EFAULT, the argument at address ``value`` is not
 *	accessible
 * @RDMAREG_CAUSE_STALE_HANDLE: ENOENT, handle ``value`` names no object
 * @RDMAREG_CAUSE_WRONG_TYPE: EBADF, handle or descriptor ``value`` is of
 *	another type
 * @RDMAREG_CAUSE_OTHER_PROCESS: EPERM, another process opened the descriptor
 * @RDMAREG_CAUSE_MISSING_ARGUMENT: EINVAL, a required argument is NULL
 * @RDMAREG_CAUSE_NO_MEMORY: ENOMEM, an allocation failed
 * @RDMAREG_CAUSE_HANDLE_LIMIT: EMFILE, the descriptor already has ``limit``
 *	handles
 * @RDMAREG_CAUSE_CGROUP_LIMIT: EAGAIN, the rdma cgroup's limit is reached
 * @RDMAREG_CAUSE_INTERRUPTED: EINTR, a signal arrived
 * @RDMAREG_CAUSE_TIMEOUT: ETIMEDOUT, ``limit`` milliseconds passed
 * @RDMAREG_CAUSE_NO_MODULE: ENOENT, the module is not loaded (library only)
 * @RDMAREG_CAUSE_NO_PERMISSION: EACCES, the device node may not be opened
 *	(library only)
 * @RDMAREG_CAUSE_SYSTEM: a system call failed with errno ``value`` (library
 *	only)
 * @RDMAREG_CAUSE_NO_DEVICE: ENODEV, there is no RDMA device at all
 * @RDMAREG_CAUSE_UNKNOWN_DEVICE: ENODEV, no device has that name or address
 * @RDMAREG_CAUSE_SEVERAL_DEVICES: ENOTUNIQ, there are ``value`` devices and
 *	none was named
 * @RDMAREG_CAUSE_DEVICE_REMOVED: ENODEV, the device was or is being removed
 * @RDMAREG_CAUSE_DEVICE_FAILED: the RDMA driver failed with errno ``value``
 * @RDMAREG_CAUSE_DEVICE_FULL: ENOSPC, the device allows ``limit`` such objects,
 *	and all are in use
 * @RDMAREG_CAUSE_DEVICE_UNABLE: EOPNOTSUPP, the device lacks this facility
 * @RDMAREG_CAUSE_OTHER_DOMAIN: EXDEV, the objects belong to different domains
 * @RDMAREG_CAUSE_OTHER_DEVICE: EXDEV, the route to the peer uses another device
 * @RDMAREG_CAUSE_UNKNOWN_ACCESS: EOPNOTSUPP, the rights in ``value`` are not
 *	defined
 * @RDMAREG_CAUSE_ACCESS_TEXT: EINVAL, the word at offset ``value`` names no
 *	right
 * @RDMAREG_CAUSE_NEEDS_LOCAL_WRITE: EINVAL, writing needs LOCAL_WRITE
 * @RDMAREG_CAUSE_NEEDS_ON_DEMAND: EINVAL, HUGETLB needs ON_DEMAND
 * @RDMAREG_CAUSE_BIND_ON_DEMAND: EINVAL, MW_BIND excludes ON_DEMAND
 * @RDMAREG_CAUSE_NO_ON_DEMAND: EOPNOTSUPP, the device cannot page this memory
 *	on demand
 * @RDMAREG_CAUSE_NO_ATOMICS: EOPNOTSUPP, the device has no atomic operations
 * @RDMAREG_CAUSE_ZERO_BASED: EINVAL, ZERO_BASED was given with an unaligned
 *	buffer or a nonzero iova
 * @RDMAREG_CAUSE_ZERO_LENGTH: EINVAL, the length is zero
 * @RDMAREG_CAUSE_WRAPS: EOVERFLOW, the range that starts at ``value`` wraps
 *	around
 * @RDMAREG_CAUSE_IOVA_OFFSET: EINVAL, the iova has page offset ``value``, but
 *	the buffer has page offset ``limit``
 * @RDMAREG_CAUSE_KERNEL_IOVA: EINVAL, the iova is a kernel address
 * @RDMAREG_CAUSE_TOO_LARGE: EMSGSIZE, the pages cover ``value`` bytes, and one
 *	key can cover ``limit``
 * @RDMAREG_CAUSE_GAP: EINVAL, the memory has a gap after ``value`` bytes
 * @RDMAREG_CAUSE_SHORT_MAP: EIO, the driver mapped only ``value`` of ``limit``
 *	bytes
 * @RDMAREG_CAUSE_NOT_DMA_MEMORY: EFAULT, the buffer is on a stack, static, or
 *	not backed by pages
 * @RDMAREG_CAUSE_NEEDS_SYNC: EOPNOTSUPP, DMA is bounced or not coherent
 * @RDMAREG_CAUSE_NEEDS_QP: EOPNOTSUPP, the device registers only through a
 *	connection
 * @RDMAREG_CAUSE_REGISTRATION_FAILED: EIO, the registration request completed
 *	with status ``value``
 * @RDMAREG_CAUSE_NOT_MAPPED: EFAULT, nothing is mapped at address ``value``
 * @RDMAREG_CAUSE_NOT_READABLE: EFAULT, the mapping at address ``value`` cannot
 *	be read
 * @RDMAREG_CAUSE_NOT_WRITABLE: EFAULT, the mapping at address ``value`` is
 *	read-only
 * @RDMAREG_CAUSE_DISK_FILE: EFAULT, address ``value`` is in a shared mapping of
 *	a disk file
 * @RDMAREG_CAUSE_NOT_PINNABLE: EFAULT, a page at or after address ``value``
 *	cannot be pinned
 * @RDMAREG_CAUSE_MEMLOCK: ENOMEM, RLIMIT_MEMLOCK is ``limit`` bytes, and
 *	``value`` bytes are pinned
 * @RDMAREG_CAUSE_MEMLOCK_ZERO: EPERM, RLIMIT_MEMLOCK is zero
 * @RDMAREG_CAUSE_REVOKED: EKEYREVOKED, the region or arena was revoked
 * @RDMAREG_CAUSE_OUT_OF_BOUNDS: ERANGE, the range ends at offset ``value``, but
 *	there are only ``limit`` bytes
 * @RDMAREG_CAUSE_BAD_PORT: EINVAL, the device has no port ``value``
 * @RDMAREG_CAUSE_BAD_SERVICE_LEVEL: EINVAL, service level ``value`` exceeds
 *	``limit``
 * @RDMAREG_CAUSE_BAD_FLOW_LABEL: EINVAL, flow label ``value`` exceeds ``limit``
 * @RDMAREG_CAUSE_NO_DESTINATION: EDESTADDRREQ, the destination is missing
 * @RDMAREG_CAUSE_NO_GID: EADDRNOTAVAIL, no such source GID or IP address in this
 *	network namespace
 * @RDMAREG_CAUSE_BAD_FAMILY: EAFNOSUPPORT, address family ``value`` is not IPv4
 *	or IPv6
 * @RDMAREG_CAUSE_MIXED_FAMILIES: EINVAL, one end is IPv4 and the other IPv6
 * @RDMAREG_CAUSE_NO_ROUTE: ENETUNREACH, no route leads to the destination
 * @RDMAREG_CAUSE_NO_NEIGHBOUR: EHOSTUNREACH, the next hop does not answer
 * @RDMAREG_CAUSE_STALE_ADDRESS: ESTALE, a network change has outdated the
 *	address
 * @RDMAREG_CAUSE_PORT_IN_USE: EADDRINUSE, IP port ``value`` is in use
 * @RDMAREG_CAUSE_LOW_PORT: EACCES, IP port ``value`` needs CAP_NET_BIND_SERVICE
 * @RDMAREG_CAUSE_CONTROLLED_QKEY: EPERM, Q_Key ``value`` needs CAP_NET_RAW
 * @RDMAREG_CAUSE_BAD_BACKLOG: EINVAL, backlog ``value`` exceeds ``limit``
 * @RDMAREG_CAUSE_BAD_DEPTH: EINVAL, depth or count ``value`` exceeds ``limit``
 * @RDMAREG_CAUSE_BAD_QPN: EINVAL, QP number ``value`` exceeds ``limit``
 * @RDMAREG_CAUSE_BAD_OPCODE: EOPNOTSUPP, the endpoint does not support opcode
 *	``value``
 * @RDMAREG_CAUSE_MISALIGNED: EINVAL, the atomic's target address ``value`` is
 *	not 8-byte aligned
 * @RDMAREG_CAUSE_MESSAGE_SIZE: EMSGSIZE, a message or transfer of ``value``
 *	bytes exceeds ``limit``
 * @RDMAREG_CAUSE_BUFFER_SIZE: ENOBUFS, ``value`` bytes do not fit a buffer of
 *	``limit``
 * @RDMAREG_CAUSE_QUEUE_FULL: EAGAIN, the queue holds ``limit`` operations, and
 *	``value`` are not yet reaped
 * @RDMAREG_CAUSE_QUEUE_BUSY: EBUSY, a blocking call was made while ``value``
 *	operations are not yet reaped (library only)
 * @RDMAREG_CAUSE_ZERO_TIMEOUT: EINVAL, a blocking call was given a timeout of 0
 *	(library only)
 * @RDMAREG_CAUSE_REFUSED: ECONNREFUSED, the peer refused the connection;
 *	``value`` is the InfiniBand CM's reject reason or the iWARP errno
 * @RDMAREG_CAUSE_UNREACHABLE: EHOSTUNREACH, the peer does not answer
 * @RDMAREG_CAUSE_ENDED: ENOTCONN, the connection, dgram or listener has ended
 * @RDMAREG_CAUSE_REMOTE_ACCESS: EACCES, the peer refused the key, range or right
 * @RDMAREG_CAUSE_FLUSHED: ECANCELED, the endpoint ended before the operation
 *	completed; it may or may not have taken effect
 * @RDMAREG_CAUSE_TRANSFER_FAILED: EIO, the operation completed with status
 *	``value``
 * @RDMAREG_CAUSE_BAD_NAME: EINVAL, a name is empty, is longer than ``limit``
 *	bytes, or has a character that is not a letter, a digit, "-", "_", "."
 *	or ":"
 * @RDMAREG_CAUSE_NAME_TAKEN: EEXIST, an attach point has that name already
 * @RDMAREG_CAUSE_NO_ATTACH_POINT: ENOENT, no driver publishes that name
 * @RDMAREG_CAUSE_UNPUBLISHED: ENODEV, the driver withdrew the attach point
 * @RDMAREG_CAUSE_NEEDS_ADMIN: EPERM, attaching needs CAP_SYS_ADMIN
 * @RDMAREG_CAUSE_NOT_A_RIGHT: EOPNOTSUPP, the access flags in ``value`` do not
 *	apply to a pool, span, window, arena or arena's region
 * @RDMAREG_CAUSE_POOL_SIZE: EINVAL, a pool of ``value`` MRs is too small for an
 *	I/O that may need ``limit``
 * @RDMAREG_CAUSE_FENCED: ESHUTDOWN, the pool was fenced
 * @RDMAREG_CAUSE_NO_WATCH_TABLE: ENXIO, the descriptor has no watch table
 * @RDMAREG_CAUSE_HAS_WATCH_TABLE: EEXIST, the descriptor has a watch table already
 * @RDMAREG_CAUSE_BAD_SLOT: EINVAL, watch index or count ``value`` exceeds
 *	``limit``
 * @RDMAREG_CAUSE_CACHE_SIZE: EINVAL, a cache size of ``value`` entries exceeds
 *	``limit`` (library only)
 * @RDMAREG_CAUSE_CACHE_FULL: ENOSPC, the cache cannot make room within its
 *	limit of ``limit`` (library only)
 * @RDMAREG_CAUSE_BAD_LEASE: EINVAL, the lease was already put, or belongs to
 *	another cache (library only)
 * @RDMAREG_CAUSE_LEASED: EBUSY, ``value`` keys are still leased (library only)
 * @RDMAREG_CAUSE_EXPIRED: EKEYEXPIRED, the region's deadline has passed
 * @RDMAREG_CAUSE_NEEDS_MW_BIND: EINVAL, a window's parent lacks MW_BIND
 * @RDMAREG_CAUSE_BATCH_SIZE: EINVAL, a batch of ``value`` elements exceeds
 *	``limit``
 * @RDMAREG_CAUSE_REPEATED: EINVAL, a batch names handle ``value`` twice
 * @RDMAREG_CAUSE_NO_REMOTE_RIGHT: EINVAL, a token needs a remote right, and can
 *	have no other flag
 * @RDMAREG_CAUSE_NOT_A_TOKEN: EBADMSG, the bytes or text do not start with a
 *	token's prefix
 * @RDMAREG_CAUSE_TOKEN_VERSION: EPROTONOSUPPORT, the token has version
 *	``value``, and only version ``limit`` is known
 * @RDMAREG_CAUSE_TOKEN_SIZE: EBADMSG, a token has ``value`` bytes or digits,
 *	and must have ``limit``
 * @RDMAREG_CAUSE_TOKEN_CHARACTER: EBADMSG, the character at offset ``value`` is
 *	not a hexadecimal digit
 * @RDMAREG_CAUSE_TOKEN_CHECKSUM: EBADMSG, the token was altered
 * @RDMAREG_CAUSE_NEEDS_REMOTE_WRITE: EINVAL, on iWARP the local region of a
 *	read needs REMOTE_WRITE
 * @RDMAREG_CAUSE_LATE_ACCESS: EPERM, the driver may touch fast-registered pages
 *	after they are unpinned, so fast registration of user memory needs
 *	CAP_SYS_ADMIN
 * @RDMAREG_CAUSE_USER_LIMIT: ENOMEM, the user's objects would take ``value``
 *	bytes of kernel memory, and may take only ``limit``
 * @RDMAREG_CAUSE_NEIGHBOURS_FULL: ENOBUFS, the kernel's neighbour table for IP
 *	version ``value`` has no room for the next hop
 * @RDMAREG_CAUSE_NEEDS_ZONE: EINVAL, a link-local address without a zone could
 *	be on several links
 * @RDMAREG_CAUSE_BAD_ZONE: EINVAL, zone ``value`` is not an interface, or was
 *	given with a listener's wildcard address
 * @RDMAREG_CAUSE_MIXED_ZONES: EINVAL, the source has zone ``value`` and the
 *	destination has zone ``limit``
 * @RDMAREG_CAUSE_HAS_IMMEDIATE: ENOMSG, the next message has immediate data
 *	``value``, which this call cannot return
 * @RDMAREG_CAUSE_KEY_LIVES: ENOTRECOVERABLE, creating an object failed and left
 *	a live key that the device refuses to destroy
 * @RDMAREG_CAUSE_BAD_PAGE_SIZE: EINVAL, MRs cannot have pages of value bytes;
 *	limit is the largest size that they can have
 * @RDMAREG_CAUSE_BAD_NODE: EINVAL, NUMA node value is not online
 * @RDMAREG_CAUSE_RAW_CQ: EINVAL, the QP's send CQ is from ib_create_cq()
 * @RDMAREG_CAUSE_ARENA_RIGHTS: EACCES, the arena lacks the rights in ``value``
 * @RDMAREG_CAUSE_NOT_A_DMABUF: EBADF, descriptor ``value`` is not a dma-buf
 * @RDMAREG_CAUSE_DMABUF_MODE: EACCES, the dma-buf's file is not open for
 *	reading, or not for writing although the rights allow writes
 * @RDMAREG_CAUSE_NEEDS_PAGES: EOPNOTSUPP, a software device cannot use a dma-buf
 *	that is not ordinary pages, and a span cannot use any dma-buf
 * @RDMAREG_CAUSE_EXPORTER_FAILED: the dma-buf's exporter failed with errno
 *	``value``
 * @RDMAREG_CAUSE_REMAPPED: EAGAIN, the page at address ``value`` was replaced
 *	while it was being registered
 * @RDMAREG_CAUSE_OLD_KERNEL: EOPNOTSUPP, the kernel's dma-buf interface is older
 *	than that of Linux 5.19
 *
 * Each cause has one errno, which is given first. ``value`` and ``limit`` are
 * the fields of &struct rdmareg_error. New causes are added at the end, so
 * programs must expect unknown causes.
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
	RDMAREG_CAUSE_BAD_PAGE_SIZE,
	RDMAREG_CAUSE_BAD_NODE,
	RDMAREG_CAUSE_RAW_CQ,
	RDMAREG_CAUSE_ARENA_RIGHTS,
	RDMAREG_CAUSE_NOT_A_DMABUF,
	RDMAREG_CAUSE_DMABUF_MODE,
	RDMAREG_CAUSE_NEEDS_PAGES,
	RDMAREG_CAUSE_EXPORTER_FAILED,
	RDMAREG_CAUSE_REMAPPED,
	RDMAREG_CAUSE_OLD_KERNEL,
};

/**
 * struct rdmareg_error - the details of a failure; fixed size
 * @cause: an &enum rdmareg_cause
 * @index: in a call that takes an array, the element at fault
 * @value: the offending value, where the cause has one
 * @limit: the limit that applied, where the cause has one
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
 * @RDMAREG_ACCESS_MW_BIND: windows may be created on the region. Not with
 *	ON_DEMAND
 * @RDMAREG_ACCESS_ZERO_BASED: the iova is 0; page-aligned buffers only
 * @RDMAREG_ACCESS_ON_DEMAND: do not pin the pages; the device must support page
 *	faults
 * @RDMAREG_ACCESS_HUGETLB: the on-demand range consists of huge pages. A chosen
 *	or zero-based iova must have the buffer's offset within its huge page
 * @RDMAREG_ACCESS_RELAXED_ORDERING: a hint that the device may reorder writes.
 *	mlx5 does so for every fast-registered region, and a query of such a
 *	region shows this flag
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

/* The buffer size for the text of any set of rights, with its NUL. */
#define RDMAREG_ACCESS_TEXT_MAX 256

/**
 * struct rdmareg_sockaddr - a struct sockaddr_in or sockaddr_in6, padded
 * @family: AF_INET, AF_INET6, or AF_UNSPEC for "not given"
 * @data: the rest of that struct
 *
 * An IPv4-mapped IPv6 address means the IPv4 address. A zone (sin6_scope_id)
 * restricts a call to that interface. The kernel sets the zone in the
 * link-local addresses that it returns.
 */
struct rdmareg_sockaddr {
	__u16 family;
	__u8 data[30];
} __attribute__((aligned(8)));

/**
 * enum rdmareg_transport - the transport of a device's first port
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
 * @RDMAREG_DEVICE_ATOMICS: peers can use fetch-add and compare-swap on the
 *	device's regions. The device's conns can also use them on a peer's
 *	regions, except with mlx5
 * @RDMAREG_DEVICE_ON_DEMAND: %RDMAREG_ACCESS_ON_DEMAND is honoured
 * @RDMAREG_DEVICE_USER_MR: the device's driver registers user memory itself.
 *	Without this flag, rdmareg pins user memory and fast-registers it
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
 * @RDMAREG_DMA_VIRTUAL: there is no DMA; a software driver copies with the CPU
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
 * @max_domains: the most protection domains, for all users of the device
 *	together
 * @max_regions: the most keys, for all users together
 * @max_addresses: the most address handles, for all users together
 * @max_user_length: the most bytes of whole pages in one region of user memory.
 *	On Linux 6.1, a region in a read-only shared mapping is fast-registered
 *	whatever its size
 * @max_fast_length: the bytes of whole pages that one fast-registered region can
 *	always cover. With larger @page_sizes, a window, an arena's region or a
 *	region of user memory can cover as many of those pages, up to 2 GiB
 *	(1 GiB on rxe)
 * @dma: an &enum rdmareg_dma
 * @reserved: zero
 * @page_sizes: a bit for each size of page that a fast registration may use.
 *	The memory must be contiguous for the device in pages of that size, and
 *	have the same offset in them as its iova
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
	__aligned_u64 page_sizes;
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
 * @index: the index in that port's table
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
 * @RDMAREG_REGION_REVOKED: its keys are revoked
 * @RDMAREG_REGION_USER: it is user memory
 * @RDMAREG_REGION_FAST: it was fast-registered
 * @RDMAREG_REGION_WINDOW: it is a window on another region
 * @RDMAREG_REGION_EXPIRED: it was revoked by its own or its parent's deadline
 * @RDMAREG_REGION_DEADLINE: it has a deadline that has not passed yet
 * @RDMAREG_REGION_ARENA: it was cut from an arena, and has no pin of its own
 */
enum rdmareg_region_state {
	RDMAREG_REGION_REVOKED = 1 << 0,
	RDMAREG_REGION_USER = 1 << 1,
	RDMAREG_REGION_FAST = 1 << 2,
	RDMAREG_REGION_WINDOW = 1 << 3,
	RDMAREG_REGION_EXPIRED = 1 << 4,
	RDMAREG_REGION_DEADLINE = 1 << 5,
	RDMAREG_REGION_ARENA = 1 << 6,
};

/**
 * struct rdmareg_region_info - a region
 * @addr: the buffer's address in its process; 0 for kernel memory or a dma-buf
 * @iova: the address by which keys reach the first byte
 * @length: in bytes
 * @lkey: the local key
 * @rkey: the remote key; 0 without a remote right
 * @access: &enum rdmareg_access
 * @state: &enum rdmareg_region_state
 * @holders: its references: one for a handle, one for each window on it, and
 *	one for each other user
 * @parent: for a window, its parent's number in the domain; otherwise 0
 * @time_left_ms: with %RDMAREG_REGION_DEADLINE, the time until the deadline
 * @arena: with %RDMAREG_REGION_ARENA, the arena's number; otherwise 0
 * @page_size: with %RDMAREG_REGION_FAST, the size of its MR's pages; otherwise 0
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
	__u32 arena;
	__u32 page_size;
};

/**
 * enum rdmareg_arena_state - an arena's state, as flags
 * @RDMAREG_ARENA_USER: it is user memory, charged to RLIMIT_MEMLOCK
 * @RDMAREG_ARENA_DMABUF: it is part of a dma-buf
 * @RDMAREG_ARENA_REVOKED: its keys are revoked and its memory is unpinned
 * @RDMAREG_ARENA_DRIVER: a driver created it, not a process
 */
enum rdmareg_arena_state {
	RDMAREG_ARENA_USER = 1 << 0,
	RDMAREG_ARENA_DMABUF = 1 << 1,
	RDMAREG_ARENA_REVOKED = 1 << 2,
	RDMAREG_ARENA_DRIVER = 1 << 3,
};

/**
 * struct rdmareg_arena_info - an arena
 * @addr: the buffer's address in its process, or the offset in the dma-buf; 0 for
 *	kernel memory
 * @length: in bytes
 * @extents: its physically contiguous runs of pages; 0 for a dma-buf
 * @kmem: the bytes of kernel memory that describe it and its DMA mappings
 * @id: its number among all arenas
 * @access: the most rights that its regions may have
 * @state: &enum rdmareg_arena_state
 * @regions: the regions, windows and keys of spans that hold it, revoked or not
 * @devices: the devices for which it is mapped
 * @pid: the process, or 0 if there is none or the caller cannot see it
 * @uid: its user
 * @reserved: zero
 * @owner: the name of the client or process: any bytes, ended by a NUL
 */
struct rdmareg_arena_info {
	__aligned_u64 addr;
	__aligned_u64 length;
	__aligned_u64 extents;
	__aligned_u64 kmem;
	__u32 id;
	__u32 access;
	__u32 state;
	__u32 regions;
	__u32 devices;
	__u32 pid;
	__u32 uid;
	__u32 reserved;
	char owner[RDMAREG_NAME_MAX];
};

/* The bytes in a token's binary form. */
#define RDMAREG_TOKEN_SIZE 32
/* The buffer size for a token's text, with its NUL. */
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
 * struct rdmareg_address_attr - the attributes of an address; fixed size
 * @dgid: the destination GID. On InfiniBand, all zero means no global route
 * @port: the local port; 0 is the first
 * @sgid_index: the source GID's index in that port's table
 * @flow_label: 20 bits
 * @dlid: the destination LID (InfiniBand)
 * @service_level: 4 bits
 * @hop_limit: used as given, even if it is 0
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
 * struct rdmareg_resolve_attr - how to resolve an IP address; fixed size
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
 * @RDMAREG_ADDRESS_STALE: its source GID was removed, its next hop or that
 *	hop's MAC address changed, or its port went down. Sends through it fail,
 *	so get a new address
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
 * @holders: its references: one for each handle and each send in flight. A
 *	listing shows 0 for an idle address
 * @id: its number in the domain. Handles that share an address show the same
 *	number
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
 * @depth: the most operations that are submitted and not yet reaped. Default
 *	64, at most 1024
 * @receive_depth: the most messages that can wait to be received. Default 16,
 *	at most 1024. A further message is lost on a dgram. On a conn the peer
 *	retries it, except on iWARP, where it ends the connection
 * @max_message: the most bytes in one message, sent or received. Default 1024,
 *	at most 4096. On a dgram the port's MTU caps both the default and the
 *	maximum
 * @tos: the IP type of service (DSCP and ECN) of a conn's packets. The default
 *	is the port's ``default_roce_tos`` when connecting, and the listener's
 *	value when accepting. On InfiniBand it is the QoS class of the path,
 *	which the connecting side chooses. On iWARP an accept can give only the
 *	listener's value. It must be zero for a dgram, whose addresses carry the
 *	traffic class
 * @reserved: zero
 *
 * Zero selects the default of each field.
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
 * @peer: the peer's IP address and port (conn), or the source of a listener's
 *	oldest request
 * @device: the device's name, or the device of a listener's oldest request
 * @qpn: the QP number (conn, dgram)
 * @qkey: the Q_Key (dgram)
 * @port: the device's port (conn, dgram)
 * @depth: the most unreaped operations, or a listener's backlog
 * @max_message: bytes in one message (conn, dgram)
 * @pending: operations not yet reaped, or requests not yet accepted
 * @ended: 0 while the endpoint works, then the &enum rdmareg_cause that ended
 *	it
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
 * @RDMAREG_OP_FETCH_ADD: atomically add to an aligned 8-byte word of the peer's
 *	(conn)
 * @RDMAREG_OP_COMPARE_SWAP: atomically replace such a word if it matches (conn)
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
 * @value: for an atomic, the previous value of the peer's word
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
 * @opcode: 0 if the message has no immediate data, %RDMAREG_OP_SEND for a send
 *	with immediate data, or %RDMAREG_OP_WRITE for an RDMA write with
 *	immediate data, whose message is empty
 * @value: the data in host byte order: ntohl() of the peer's ``imm_data``
 * @written: the number of bytes that the RDMA write stored in a region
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
 * @RDMAREG_EVENT_ENDED: the endpoint has ended or its device was removed, and
 *	nothing more will arrive. The endpoint stays ready until it is closed
 */
enum rdmareg_event_flags {
	RDMAREG_EVENT_COMPLETION = 1 << 0,
	RDMAREG_EVENT_MESSAGE = 1 << 1,
	RDMAREG_EVENT_REQUEST = 1 << 2,
	RDMAREG_EVENT_ENDED = 1 << 3,
};

/* The most conns, dgrams and listeners that one open file can have. */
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
 * @RDMAREG_POOL_FENCED: the pool is fenced, and hands out no more keys
 */
enum rdmareg_pool_state {
	RDMAREG_POOL_FENCED = 1 << 0,
};

/**
 * struct rdmareg_pool_info - a pool and its counters
 * @size: the number of MRs
 * @in_use: the MRs that I/Os hold, or that are being replaced
 * @low_water: the fewest MRs that were ever free
 * @state: &enum rdmareg_pool_state
 * @registrations: keys whose registration was posted
 * @remote_invalidations: keys that a peer invalidated
 * @local_invalidations: keys that a LOCAL_INV invalidated
 * @quarantined: MRs that were deregistered because their key might still have
 *	been live
 * @span_hits: I/Os that used a span's key, and so needed no MR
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
 * @RDMAREG_SPAN_USER: it is user memory
 * @RDMAREG_SPAN_REMOVED: its owner removed it, and it is waiting for its leases
 *	to end
 * @RDMAREG_SPAN_RETIRED: it was revoked, or a peer invalidated one of its keys.
 *	I/O inside it is now registered like any other I/O
 * @RDMAREG_SPAN_ARENA: it was made from an arena, and has no pin of its own
 */
enum rdmareg_span_state {
	RDMAREG_SPAN_USER = 1 << 0,
	RDMAREG_SPAN_REMOVED = 1 << 1,
	RDMAREG_SPAN_RETIRED = 1 << 2,
	RDMAREG_SPAN_ARENA = 1 << 3,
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
 * @pid: the owning process, or 0 if there is none or the caller cannot see it
 * @max_io: an I/O of up to this many bytes inside the span can always use its
 *	keys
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
 * @spans: the number of attached buffers
 * @access: the &enum rdmareg_access that the driver's peer has to those buffers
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
 * @RDMAREG_TYPE_LISTENER: a listener. It has no domain, so
 *	%RDMAREG_IOC_LIST_OBJECTS omits it
 * @RDMAREG_TYPE_CONN: a reliable connection
 * @RDMAREG_TYPE_DGRAM: a datagram endpoint
 * @RDMAREG_TYPE_POOL: a driver's pool of per-I/O MRs
 * @RDMAREG_TYPE_SPAN: a driver's preregistered memory; each of its keys is a
 *	region
 * @RDMAREG_TYPE_ATTACH_POINT: a name at which processes can attach spans to a
 *	driver
 * @RDMAREG_TYPE_ARENA: pinned memory from which regions are cut. It has no
 *	domain, so %RDMAREG_IOC_LIST_OBJECTS omits it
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
	RDMAREG_TYPE_ARENA,
};

/**
 * enum rdmareg_domain_state - a domain's state, as flags
 * @RDMAREG_DOMAIN_USER: a process created it, not a driver
 * @RDMAREG_DOMAIN_REMOVED: its device is being removed, and waits for the
 *	domain's release
 */
enum rdmareg_domain_state {
	RDMAREG_DOMAIN_USER = 1 << 0,
	RDMAREG_DOMAIN_REMOVED = 1 << 1,
};

/**
 * struct rdmareg_domain_info - a domain, in a listing
 * @device: the device's name
 * @owner: the name of the client or process: any bytes, ended by a NUL
 * @pid: the process, or 0 if the caller cannot see it
 * @uid: its user
 * @state: &enum rdmareg_domain_state
 * @holders: references, including one for each object in it
 * @registrations: the regions created in it so far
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
 * @pending: how many requests are waiting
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

/* The entry's keys are filled in, because the caller's user owns the object. */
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
 * @info.room: padding that fixes the union's size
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
 * @RDMAREG_HOLDER_OPERATIONS: operations in flight on the conn with that id
 * @RDMAREG_HOLDER_BORROWERS: kernel drivers that have borrowed the region's raw
 *	MR. A loan is not a reference, but a revocation waits for it to end
 */
enum rdmareg_holder_type {
	RDMAREG_HOLDER_HANDLE = 1,
	RDMAREG_HOLDER_WINDOW,
	RDMAREG_HOLDER_SPAN,
	RDMAREG_HOLDER_OPERATIONS,
	RDMAREG_HOLDER_BORROWERS,
};

/**
 * struct rdmareg_holder - one holder of a region
 * @region: the region's number in its domain
 * @type: an &enum rdmareg_holder_type
 * @id: as the type says, or 0
 * @count: how many references it holds, or how often the MR is borrowed
 */
struct rdmareg_holder {
	__u32 region;
	__u32 type;
	__u32 id;
	__u32 count;
};

#define RDMAREG_IOC_TYPE 0x1b
/* ib_core uses the lower numbers of this ioctl type. */
#define RDMAREG_IOC_BASE 0x80
#define RDMAREG_IOC(n) _IO(RDMAREG_IOC_TYPE, RDMAREG_IOC_BASE + (n))

/**
 * struct rdmareg_ioc - the start of every ioctl's struct
 * @size: the size of the whole struct, at most 4096
 * @flags: as each ioctl defines them
 * @error: 0, or the address of a &struct rdmareg_error, which is written on
 *	failure. If the header's first 16 bytes cannot be read, the ioctl gives
 *	EFAULT with no details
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
 * @count: the number of elements
 * @size: the size of one element, at most 4096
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
 * %RDMAREG_IOC_DESTROY releases a handle of any type. The object is freed once
 * nothing else holds it: a domain after all of its objects, a region after its
 * windows, an arena after its regions and spans, and a region or address after
 * the operations that use it. A conn, dgram or listener ends at once.
 *
 * %RDMAREG_IOC_REVOKE revokes the keys of a region and of its windows, or every
 * key of a domain. Those regions are unpinned before it returns. It can be
 * repeated, and new objects can still be created in the domain.
 * A region that was cut from an arena leaves the arena pinned. Revoking an arena
 * revokes every region and span that was made from it, in all domains, and then
 * unpins it for good.
 *
 * %RDMAREG_IOC_SHUTDOWN ends a conn, dgram or listener and wakes its waiters.
 * When it returns, every operation has completed and can be reaped.
 */
#define RDMAREG_IOC_DESTROY RDMAREG_IOC(0)
#define RDMAREG_IOC_REVOKE RDMAREG_IOC(1)
#define RDMAREG_IOC_SHUTDOWN RDMAREG_IOC(2)

/**
 * struct rdmareg_ioc_list - list devices, GIDs, objects, listeners or arenas
 * @hdr: the header
 * @entries: the array to fill
 * @cursor: 0 at first, then the last call's @out_cursor
 * @out_cursor: the cursor for the next call
 * @out_count: the number of elements filled. Fewer than the array holds means
 *	that the listing is complete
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
 * for each domain, followed by entries for the objects in that domain. It lists
 * the domains of the caller's user whose process is visible in the caller's PID
 * namespace. With CAP_SYS_ADMIN it also lists all other domains, without their
 * keys.
 *
 * %RDMAREG_IOC_LIST_LISTENERS takes no handle and gives a
 * &struct rdmareg_listener_info for each listener of a process. The same
 * visibility rule applies.
 *
 * %RDMAREG_IOC_LIST_ARENAS takes no handle and gives a
 * &struct rdmareg_arena_info for each arena, by that rule too.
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
#define RDMAREG_IOC_LIST_ARENAS RDMAREG_IOC(39)

/**
 * struct rdmareg_ioc_list_holders - list what holds the regions of a domain
 * @list: as for any listing, with no handle; it gives &struct rdmareg_holder
 * @domain: the domain's number. For a domain that %RDMAREG_IOC_LIST_OBJECTS
 *	would not show, the list is empty
 * @reserved: zero
 *
 * References that a driver took for itself, or that a running call holds, are
 * not listed. They account for the rest of the region's ``holders`` count.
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
 * %RDMAREG_IOC_QUERY_ARENA gives a &struct rdmareg_arena_info.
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
#define RDMAREG_IOC_QUERY_ARENA RDMAREG_IOC(38)

/**
 * struct rdmareg_ioc_domain_create - create a protection domain
 * @hdr: the header, with no handle
 * @device: the device's name, or empty
 * @ip: a local IP address of the device, or a remote address that it can reach;
 *	or AF_UNSPEC. Exactly one device must match whichever of @device and @ip
 *	are given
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

/* Use the given iova. Without this flag, user memory's iova is its address. */
#define RDMAREG_REGION_CREATE_IOVA (1U << 0)

/**
 * struct rdmareg_ioc_region_create - register the caller's memory
 * @hdr: the header, with a domain; flags: %RDMAREG_REGION_CREATE_IOVA
 * @addr: the first byte
 * @length: in bytes
 * @iova: must have the page offset of @addr; 0 without the flag
 * @access: &enum rdmareg_access
 * @conn: 0, or a conn of the domain on which to post a fast registration
 * @out_handle: the region
 * @out_lkey: its local key
 * @out_rkey: its remote key; 0 without a remote right
 * @reserved: zero
 * @deadline_ms: 0, or as in &struct rdmareg_ioc_deadline
 *
 * The pages are pinned and charged to the caller's RLIMIT_MEMLOCK.
 *
 * %RDMAREG_IOC_WINDOW_CREATE takes the same struct. The header names the
 * parent, a region with %RDMAREG_ACCESS_MW_BIND, and @addr is an offset into
 * the parent. The new window is a region over that part, with its own keys. It
 * holds a reference to its parent, and pins no additional memory. It may have
 * rights that the parent lacks. But a writable window needs
 * %RDMAREG_ACCESS_LOCAL_WRITE in its parent, and then gets that right too. By
 * default each byte has the same iova as in the parent.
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
 * struct rdmareg_ioc_arena_create - pin the caller's memory, for many regions
 * @hdr: the header, with no handle
 * @addr: the first byte
 * @length: in bytes; no device limits it
 * @access: the most rights that its regions may have: any of LOCAL_WRITE and the
 *	three remote rights
 * @out_handle: the arena
 *
 * The pages are pinned and charged to the caller's RLIMIT_MEMLOCK once. An arena
 * has no domain, no device and no key. A signal handler ends the pinning of more
 * than 2 MiB with EINTR, unless it has SA_RESTART.
 */
struct rdmareg_ioc_arena_create {
	struct rdmareg_ioc hdr;
	__aligned_u64 addr;
	__aligned_u64 length;
	__u32 access;
	__u32 out_handle;
};

#define RDMAREG_IOC_ARENA_CREATE RDMAREG_IOC(35)

/**
 * struct rdmareg_ioc_arena_import - make an arena of part of a dma-buf
 * @hdr: the header, with no handle
 * @offset: the first byte in the dma-buf
 * @length: in bytes
 * @fd: the dma-buf, which the caller may close afterwards. It must be open for
 *	reading, and with LOCAL_WRITE for writing too
 * @access: as in &struct rdmareg_ioc_arena_create
 * @out_handle: the arena
 * @reserved: zero
 *
 * The exporter is asked to pin and map the buffer for a device when the first
 * region is cut on that device, so its refusal shows only then. Nothing is
 * charged to RLIMIT_MEMLOCK. If the exporter takes the buffer back, the arena is
 * revoked.
 */
struct rdmareg_ioc_arena_import {
	struct rdmareg_ioc hdr;
	__aligned_u64 offset;
	__aligned_u64 length;
	__s32 fd;
	__u32 access;
	__u32 out_handle;
	__u32 reserved;
};

#define RDMAREG_IOC_ARENA_IMPORT RDMAREG_IOC(36)

/**
 * struct rdmareg_ioc_arena_region - cut a region from an arena
 * @hdr: the header, with a domain; flags: %RDMAREG_REGION_CREATE_IOVA
 * @offset: the first byte in the arena
 * @length: in bytes, within the device's limits for a fast registration
 * @iova: must have the page offset of the first byte; 0 without the flag.
 *	Default: that byte's address, or 2^32 plus its offset in the dma-buf
 * @deadline_ms: 0, or as in &struct rdmareg_ioc_deadline
 * @arena_fd: the descriptor that owns the arena, or -1 for this descriptor. The
 *	calling process must have opened it
 * @arena: the arena's handle on that descriptor
 * @access: rights that the arena has, and any of MW_BIND, ZERO_BASED and
 *	RELAXED_ORDERING
 * @conn: as in &struct rdmareg_ioc_region_create
 * @out_iova: the region's iova
 * @out_handle: the region, on this descriptor. It holds the arena until it is
 *	freed
 * @out_lkey: its local key
 * @out_rkey: its remote key; 0 without a remote right
 * @reserved: zero
 */
struct rdmareg_ioc_arena_region {
	struct rdmareg_ioc hdr;
	__aligned_u64 offset;
	__aligned_u64 length;
	__aligned_u64 iova;
	__aligned_u64 deadline_ms;
	__s32 arena_fd;
	__u32 arena;
	__u32 access;
	__u32 conn;
	__aligned_u64 out_iova;
	__u32 out_handle;
	__u32 out_lkey;
	__u32 out_rkey;
	__u32 reserved;
};

#define RDMAREG_IOC_ARENA_REGION RDMAREG_IOC(37)

/**
 * struct rdmareg_ioc_deadline - set, move or clear a region's deadline
 * @hdr: the header, with a region or window that is not revoked
 * @deadline_ms: the time from now after which the kernel revokes the region, or
 *	0 for no deadline. Time spent in suspend counts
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
 * %RDMAREG_IOC_REGION_CREATE_BATCH takes a domain, and creates a region for
 * each &struct rdmareg_ioc_region.
 *
 * %RDMAREG_IOC_REGION_DESTROY_BATCH takes no handle. Each element is the __u32
 * handle of a region, which is released as by %RDMAREG_IOC_DESTROY.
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
 * struct rdmareg_ioc_address_create - get an address from attributes
 * @hdr: the header, with a domain
 * @attr: the attributes
 * @timeout_ms: for finding the next hop's MAC address
 * @out_handle: a new handle. Equal requests get different handles to one shared
 *	address
 */
struct rdmareg_ioc_address_create {
	struct rdmareg_ioc hdr;
	struct rdmareg_address_attr attr;
	__s32 timeout_ms;
	__u32 out_handle;
};

#define RDMAREG_IOC_ADDRESS_CREATE RDMAREG_IOC(12)

/**
 * struct rdmareg_ioc_address_resolve - get an address from an IP address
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
 * struct rdmareg_ioc_address_reply - get an address for replying to a datagram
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
 * @local: the local IP address and port. The address may be a wildcard, and
 *	port 0 picks a free port
 * @backlog: how many connection requests can wait; more are refused. 0 means
 *	16; at most 1024
 * @out_handle: the listener
 * @tos: the type of service of its conns. On RoCE, 0 means the peer's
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
 * @queue: the conn's queue sizes
 * @listener_fd: the descriptor that owns the listener, or -1 for this
 *	descriptor
 * @listener: the listener's handle on that descriptor
 * @timeout_ms: how long to wait for a request on the domain's device. Requests
 *	on other devices stay queued
 * @out_handle: the conn
 *
 * The ioctl returns once the reply is sent, and operations may be submitted at
 * once. If the peer never finishes connecting, the conn ends later; this ioctl
 * does not fail.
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
 * @src: the local IP address, or AF_UNSPEC
 * @queue: the conn's queue sizes
 * @timeout_ms: for the whole call, including address resolution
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
 * struct rdmareg_ioc_dgram_create - create a datagram endpoint
 * @hdr: the header, with a domain
 * @queue: its queue sizes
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
 * The ioctl does not wait. After it succeeds, each operation gets exactly one
 * completion, even if the endpoint fails. A stale address gives ESTALE.
 */
struct rdmareg_ioc_submit {
	struct rdmareg_ioc hdr;
	struct rdmareg_ioc_array ops;
};

#define RDMAREG_IOC_SUBMIT RDMAREG_IOC(19)

/* Keep waiting after a signal handler that has SA_RESTART. */
#define RDMAREG_REAP_RESTART (1U << 0)

/**
 * struct rdmareg_ioc_reap - take completions, in the order of submission
 * @hdr: the header, with a conn or dgram; flags: %RDMAREG_REAP_RESTART
 * @completions: &struct rdmareg_completion elements to fill
 * @min: how many to wait for; at most the array's count
 * @timeout_ms: how long to wait
 * @out_count: the elements filled
 * @reserved: zero
 *
 * If a timeout, a signal or the endpoint's end stops the wait early, the ioctl
 * returns the completions that are ready. It fails only if there are none.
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

/*
 * Accept immediate data. Without this flag, a conn's message that has immediate
 * data gives ENOMSG and stays queued.
 */
#define RDMAREG_RECEIVE_IMMEDIATE (1U << 0)

/**
 * struct rdmareg_ioc_receive - take the next message
 * @hdr: the header, with a conn or dgram; flags: %RDMAREG_RECEIVE_IMMEDIATE
 * @data: the buffer's address
 * @length: the buffer's size. A longer message gives ENOBUFS and stays queued
 * @timeout_ms: how long to wait
 * @out_length: the message's length
 * @reserved: zero
 * @out_sender: where a datagram came from. On a conn, only the immediate data
 *	is filled in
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
 * The ioctl does not wait, and idle endpoints add nothing to its cost. An
 * endpoint is listed for as long as it is ready. Endpoints that do not fit in
 * @events come first in the next call.
 */
struct rdmareg_ioc_ready {
	struct rdmareg_ioc hdr;
	struct rdmareg_ioc_array events;
	__u32 out_count;
	__u32 reserved;
};

#define RDMAREG_IOC_READY RDMAREG_IOC(33)

/*
 * The driver's peer may only read the buffer, so its mapping may be read-only.
 */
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
 * Direct I/O through that driver, to or from any part of the buffer, then needs
 * no registration. The price is that the driver's peer can reach the whole
 * buffer at any time, so this ioctl needs CAP_SYS_ADMIN. The caller gets no
 * key. The pages stay pinned and charged to RLIMIT_MEMLOCK until the handle is
 * destroyed and all I/O that uses them has ended.
 *
 * %RDMAREG_IOC_QUERY_SPAN takes the handle and a &struct rdmareg_ioc_query, and
 * gives a &struct rdmareg_span_info. It fails with ENODEV once the driver has
 * withdrawn its attach point.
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
 * struct rdmareg_ioc_attach_arena - register part of an arena with a driver
 * @hdr: the header, with no handle; flags: %RDMAREG_ATTACH_READ_ONLY
 * @name: the driver's attach point
 * @offset: the first byte in the arena
 * @length: in bytes
 * @arena_fd: as in &struct rdmareg_ioc_arena_region
 * @arena: an arena of user memory, with the rights that the driver's peer gets
 * @out_handle: the span, which holds the arena
 * @reserved: zero
 *
 * This is %RDMAREG_IOC_ATTACH without a further pin or charge.
 */
struct rdmareg_ioc_attach_arena {
	struct rdmareg_ioc hdr;
	char name[RDMAREG_NAME_MAX];
	__aligned_u64 offset;
	__aligned_u64 length;
	__s32 arena_fd;
	__u32 arena;
	__u32 out_handle;
	__u32 reserved;
};

#define RDMAREG_IOC_ATTACH_ARENA RDMAREG_IOC(40)

/**
 * DOC: Ended keys
 *
 * A registration cache must learn, without a system call, that one of its keys
 * may have been revoked. For that, a process can map %RDMAREG_ENDED_SIZE bytes
 * of /dev/rdmareg, read-only and shared, at offset 0. They hold a
 * &struct rdmareg_ended_map. A child of fork() does not inherit the mapping.
 *
 * Each region that is created after the first mmap() has a bit in the map. The
 * bit is set when the region is revoked, any domain of this open file is
 * revoked, the region's deadline is changed, or its device is removed. It is
 * set before the call that does so returns.
 * Revoking an arena does not set the bits of its regions.
 *
 * Bit 0 is set permanently once a device removal has affected any object of
 * this open file. The descriptor then polls ``POLLPRI``.
 */

#define RDMAREG_ENDED_SIZE (132UL * 1024)

/**
 * struct rdmareg_ended_map - what a registration cache maps of /dev/rdmareg
 * @user_kmem: the bytes charged to the user when this open file last created an
 *	object
 * @user_limit: the limit on that charge at that time; all ones if no limit
 *	applied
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
 * A watch is an MMU notifier on a range of a process's addresses. It tells the
 * process, without a system call, that the pages behind the range may have
 * changed. Watches are in a separate module, rdmareg_watch, which needs no RDMA
 * module. The ``RDMAREG_IOC_WATCH*`` ioctls work only on its node,
 * /dev/rdmareg-watch.
 *
 * %RDMAREG_IOC_WATCH_TABLE gives the open file a &struct rdmareg_watch_table,
 * which the process maps read-only and shared, at offset 0. A child of fork()
 * does not inherit the mapping. The table has one word for each watch, and the
 * ``slot`` fields are indexes into it. %RDMAREG_IOC_WATCH sets the watch at an
 * index, and returns the value that its word keeps until the watch fires. A
 * watch fires before the call that changes the pages returns. A word never has
 * the same value twice.
 *
 * Many events fire a watch although the pinned pages stay in place. To
 * recognise those, set the watch, register the memory and call
 * %RDMAREG_IOC_WATCH_RECORD. After the watch has fired,
 * %RDMAREG_IOC_WATCH_CHECK arms it again if the pages are still the same.
 *
 * The descriptor polls readable while %RDMAREG_IOC_WATCH_EVENTS may have fired
 * watches to report.
 */

#define RDMAREG_WATCH_PATH "/dev/rdmareg-watch"
#define RDMAREG_WATCH_MAX_SLOTS (1U << 21)

/**
 * struct rdmareg_watch_table - the state of the watches, which the process maps
 * @events: how many times any watch has fired. By the time a call that changed
 *	watched pages returns, this count has increased and
 *	%RDMAREG_IOC_WATCH_EVENTS can report the watch
 * @memlock: the bytes that the process could pin when it last set a watch; all
 *	ones if RLIMIT_MEMLOCK did not apply
 * @pinned: the bytes that it had pinned at that time
 * @reserved: zero
 * @words: one for each watch index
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
 * @RDMAREG_WATCH_TABLE_VERBS: each watched range belongs to a libibverbs MR
 */
enum rdmareg_watch_table_flags {
	RDMAREG_WATCH_TABLE_VERBS = 1 << 0,
};

/**
 * struct rdmareg_ioc_watch_table - create the open file's only watch table
 * @hdr: the header, with no handle, and &enum rdmareg_watch_table_flags
 * @slots: the number of watches, from 1 to %RDMAREG_WATCH_MAX_SLOTS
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
 * @addr: the first byte. It need not be mapped, but must not be a tagged
 *	pointer
 * @length: in bytes; 0 only clears the watch
 * @slot: the watch index. An earlier watch at this index ends, even if this
 *	call then runs out of memory
 * @reserved: zero
 * @out_generation: the word's value until the watch fires
 *
 * The ioctl returns once no change to the range is in progress. So pages that
 * are pinned afterwards stay the mapped pages for as long as the word keeps
 * that value.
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
 * struct rdmareg_ioc_watch_events - take the indexes of watches that have fired
 * @hdr: the header, with no handle
 * @slots: __u32 elements to fill. A reported watch may have been set again
 *	since it fired
 * @out_count: the number of elements filled. Fewer than the array holds means
 *	that there are no more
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
 * enum rdmareg_watch_range_flags - what recording the pages found
 * @RDMAREG_WATCH_DONTFORK: a child of fork() would not inherit the range's
 *	first page
 */
enum rdmareg_watch_range_flags {
	RDMAREG_WATCH_DONTFORK = 1 << 0,
};

/**
 * struct rdmareg_ioc_watch_frames - record or check the pages under a watch
 * @hdr: the header, with no handle. Only %RDMAREG_IOC_WATCH_RECORD takes flags,
 *	which are &enum rdmareg_watch_record_flags
 * @slot: the watch index
 * @reserved: zero
 * @out_generation: the word's value until the watch fires, or 0 if the pages are
 *	not known to be the registered ones
 * @out_flags: &enum rdmareg_watch_range_flags, from %RDMAREG_IOC_WATCH_RECORD
 * @reserved2: zero
 *
 * %RDMAREG_IOC_WATCH_RECORD records which page frames are mapped in the range.
 * It sets @out_generation to 0 if the watch has fired or is not set, and fails
 * with EFAULT if a page is not present. It pins nothing, so a later check is
 * meaningful only while the caller's registration pins those frames.
 *
 * %RDMAREG_IOC_WATCH_CHECK arms a fired watch again, and briefly pins the range
 * with the recorded rights. If pinning fails or finds a different frame, it
 * disarms the watch, discards the record and sets @out_generation to 0. It does
 * not populate missing pages. A change during the check fires the watch as
 * usual, so compare the word afterwards.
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
 * @bytes: the sum of each watch's whole pages, in bytes
 * @pid: the process that created the table, or 0 if the caller cannot see it
 * @uid: that process's user
 * @flags: &enum rdmareg_watch_table_flags
 * @slots: the size of the table
 * @watches: how many watches are set, whether or not they have fired
 * @reserved: zero
 * @owner: that process's name, which may hold any byte
 *
 * %RDMAREG_IOC_WATCH_LIST takes a &struct rdmareg_ioc_list. It lists the tables
 * of the caller's user whose process is in the caller's PID namespace, or with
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
