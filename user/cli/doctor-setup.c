// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The doctor's checks that move no data: the device, its addresses and limits.
 */
#include <errno.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <netinet/in.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <linux/capability.h>

#include "../../common/ip-text.h"
#include "../../common/node.h"
#include "doctor.h"
#include "text.h"

/* The inode number of the kernel's initial user namespace. */
#define INITIAL_USER_NAMESPACE 0xEFFFFFFDU

bool check_limits(struct exam *exam)
{
	struct rdmareg_device_info *info = &exam->device;
	struct text flags;

	if (rdmareg_domain_query_device(exam->owner.domain, info,
					sizeof(*info)))
		return call_failed(exam);
	flags = device_flags_text(info->flags);
	print_result(exam, PASSED, "%s, %u port%s%s%s",
		     transport_name(info->transport), info->ports,
		     info->ports == 1 ? "" : "s", *flags.s ? ", " : "",
		     flags.s);
	print_result(exam, PASSED, "%u domains, %u regions, %u addresses",
		     info->max_domains, info->max_regions, info->max_addresses);
	return print_result(exam, PASSED,
			    "%llu bytes in a region, %llu if fast-registered",
			    info->max_user_length, info->max_fast_length);
}

bool check_dma(struct exam *exam)
{
	const char *name = dma_name(exam->device.dma);

	switch (exam->device.dma) {
	case RDMAREG_DMA_VIRTUAL:
		return print_result(exam, PASSED,
				    "%s: a software driver copies with the CPU",
				    name);
	case RDMAREG_DMA_DIRECT:
		return print_result(exam, PASSED,
				    "%s: the device uses physical addresses",
				    name);
	case RDMAREG_DMA_IOMMU:
		return print_result(exam, PASSED,
				    "%s: an IOMMU translates the device's addresses",
				    name);
	case RDMAREG_DMA_BOUNCED:
		return print_result(
			exam, FAILED,
			"%s: the device gets copies of memory, so only drivers' pools and messages work; boot the host without swiotlb=force, or with an IOMMU if the device cannot address all memory",
			name);
	case RDMAREG_DMA_NONCOHERENT:
		return print_result(
			exam, FAILED,
			"%s: the device does not see the CPU's caches, so only drivers' pools and messages work",
			name);
	default:
		return print_result(
			exam, SKIPPED,
			"the module is of another release, and does not tell");
	}
}

/* A user may paste the name into a shell, so an unsafe name becomes "IFACE". */
static struct text interface_name(unsigned int index)
{
	struct text name;

	if (!rdmareg_interface_name(index, name.s))
		return (struct text){ "IFACE" };
	return name;
}

bool check_gids(struct exam *exam)
{
	exam->nr_gids = rdmareg_list_gids(exam->owner.domain, &exam->gids,
					  sizeof(*exam->gids));
	if (exam->nr_gids < 0)
		return call_failed(exam);
	if (!exam->nr_gids)
		return print_result(
			exam, FAILED,
			"there is none in this network namespace; run 'rdma link' on the host to see the device's interface, and give a container that interface or the host's network");

	for (int i = 0; i < exam->nr_gids; i++) {
		const struct rdmareg_gid_info *gid = &exam->gids[i];

		print_result(exam, PASSED, "port %u index %u: %s, %s",
			     gid->port, gid->index, gid_text(gid->gid).s,
			     gid_type_name(gid->type));
	}
	return true;
}

/*
 * Only the registration cache needs the watch node, so this check never fails.
 */
bool check_watch(struct exam *exam)
{
	static const struct rdmareg_node node = RDMAREG_NODE(RDMAREG_WATCH_PATH,
							     "rdmareg_watch");
	int fd, err = ENODEV;

	if (!rdmareg_node_is_stale(&node)) {
		fd = open(node.path, O_RDWR | O_CLOEXEC);
		if (fd >= 0) {
			close(fd);
			return print_result(exam, PASSED,
					    "the registration cache can use %s",
					    node.path);
		}
		err = errno;
	}
	return print_result(exam, SKIPPED,
			    "the registration cache cannot work: %s",
			    rdmareg_node_advice(&node, err) ?: strerror(err));
}

/* A capability in a container's own user namespace does not lift the limit. */
static bool has_ipc_lock(void)
{
	struct __user_cap_header_struct header = {
		.version = _LINUX_CAPABILITY_VERSION_3,
	};
	struct __user_cap_data_struct data[_LINUX_CAPABILITY_U32S_3] = {};
	struct stat users;

	if (!stat("/proc/self/ns/user", &users) &&
	    users.st_ino != INITIAL_USER_NAMESPACE)
		return false;
	return !syscall(SYS_capget, &header, data) &&
	       (data[CAP_TO_INDEX(CAP_IPC_LOCK)].effective &
		CAP_TO_MASK(CAP_IPC_LOCK));
}

bool check_memlock(struct exam *exam)
{
	unsigned long long page = sysconf(_SC_PAGESIZE);
	unsigned long long need = 2 * (page > BUFFER_SIZE ? page : BUFFER_SIZE);
	unsigned long long limit;
	struct rlimit rlimit;

	if (getrlimit(RLIMIT_MEMLOCK, &rlimit))
		return print_result(exam, FAILED,
				    "cannot read RLIMIT_MEMLOCK: %s",
				    strerror(errno));
	limit = rlimit.rlim_cur;
	if (rlimit.rlim_cur == RLIM_INFINITY)
		return print_result(exam, PASSED,
				    "RLIMIT_MEMLOCK is unlimited");
	if (has_ipc_lock())
		return print_result(
			exam, PASSED,
			"RLIMIT_MEMLOCK is %llu bytes, and CAP_IPC_LOCK lifts it",
			limit);
	if (limit >= need)
		return print_result(exam, PASSED,
				    "RLIMIT_MEMLOCK is %llu bytes", limit);

	/* Only root on the host can raise a hard limit. */
	return print_result(
		exam, FAILED,
		"RLIMIT_MEMLOCK is %llu bytes, and these checks pin %llu; %s",
		limit, need,
		rlimit.rlim_max >= need ?
			"run 'ulimit -l hard'" :
			"on the host, run 'sudo prlimit --memlock=8388608 --pid $$'; start a container with '--ulimit memlock=8388608'");
}

static bool belongs_to_device(const struct exam *exam,
			      const struct ifaddrs *ifa)
{
	struct rdmareg_domain_attr attr = {
		.size = sizeof(attr),
		.device = exam->device.name,
		.ip = ifa->ifa_addr,
	};
	unsigned int index = if_nametoindex(ifa->ifa_name);
	struct rdmareg_domain *domain;

	for (int i = 0; i < exam->nr_gids; i++)
		if (index && exam->gids[i].ifindex == index)
			return true;
	if (exam->device.transport == RDMAREG_TRANSPORT_ROCE)
		return false;

	/*
	 * On other transports a GID may name no interface, so ask the module.
	 */
	domain = rdmareg_domain_open_attr(&attr);
	if (!domain)
		return false;
	rdmareg_domain_close(domain);
	return true;
}

static bool take_ip(struct exam *exam, const struct ifaddrs *list, int family,
		    bool link_local)
{
	for (const struct ifaddrs *ifa = list; ifa; ifa = ifa->ifa_next) {
		const struct sockaddr_in6 *in6 = (void *)ifa->ifa_addr;

		if (!ifa->ifa_addr || ifa->ifa_addr->sa_family != family ||
		    !(ifa->ifa_flags & IFF_UP))
			continue;
		if (family == AF_INET6 &&
		    !!IN6_IS_ADDR_LINKLOCAL(&in6->sin6_addr) != link_local)
			continue;
		if (!belongs_to_device(exam, ifa))
			continue;
		memcpy(&exam->ip, ifa->ifa_addr,
		       family == AF_INET ? sizeof(struct sockaddr_in) :
					   sizeof(*in6));
		return true;
	}
	return false;
}

static bool is_down(const struct ifaddrs *list, unsigned int index)
{
	for (const struct ifaddrs *ifa = list; index && ifa;
	     ifa = ifa->ifa_next)
		if (if_nametoindex(ifa->ifa_name) == index)
			return !(ifa->ifa_flags & IFF_UP);
	return false;
}

bool check_ip(struct exam *exam)
{
	unsigned int index = exam->gids[0].ifindex;
	struct text name = interface_name(index);
	struct ifaddrs *list;
	bool ok;

	if (getifaddrs(&list))
		return print_result(exam, FAILED,
				    "cannot list the IP addresses: %s",
				    strerror(errno));

	if (take_ip(exam, list, AF_INET, false) ||
	    take_ip(exam, list, AF_INET6, false) ||
	    take_ip(exam, list, AF_INET6, true))
		ok = print_result(exam, PASSED, "%s",
				  sockaddr_text(&exam->ip).s);
	else if (is_down(list, index))
		ok = print_result(
			exam, FAILED,
			"the device's interface is down; as the administrator of this network namespace, run 'sudo ip link set %s up'",
			name.s);
	else
		ok = print_result(
			exam, FAILED,
			"the device has no IP address; as the administrator of this network namespace, run 'sudo ip address add ADDRESS/PREFIX dev %s'",
			name.s);
	freeifaddrs(list);
	return ok;
}
