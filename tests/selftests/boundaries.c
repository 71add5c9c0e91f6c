// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* What an ordinary user cannot do, not even as root of a user namespace. */
#include <fcntl.h>
#include <sched.h>
#include <sys/prctl.h>
#include <time.h>

#include "lib/addresses.h"
#include "lib/scene.h"

#define MAX_USER_KMEM "/sys/module/rdmareg/parameters/max_user_kmem"
#define SMALL_LIMIT (64 * KIB)
#define LOW_PORT 1023
#define CONTROLLED_QKEY 0x80010000
/* What printk_ratelimited() lets through, with its own note, and how often. */
#define LOG_BURST 11
#define LOG_INTERVAL 5
#define FLOOD 100

FIXTURE(user) {
	int log;
};

FIXTURE_VARIANT(user) {
	bool namespace_root;
};

FIXTURE_VARIANT_ADD(user, plain) {
	.namespace_root = false
};

FIXTURE_VARIANT_ADD(user, namespace_root) {
	.namespace_root = true
};

FIXTURE_SETUP(user)
{
	self->log = open("/dev/kmsg", O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	ASSERT_LE(0, self->log);
}

FIXTURE_TEARDOWN_PARENT(user)
{
	rig_write(MAX_USER_KMEM, "0");
}

static void unshare_users(void)
{
	/* A thread that was joined may not be quite gone. */
	if (!eventually(!unshare(CLONE_NEWUSER)))
		fatal("cannot make a user namespace");
}

static void drop_privilege(bool namespace_root)
{
	char map[32];

	become_user(TEST_UID, MIB);
	if (!namespace_root)
		return;
	unshare_users();
	snprintf(map, sizeof(map), "0 %d 1", TEST_UID);
	rig_write("/proc/self/uid_map", map);
	if (geteuid())
		fatal("the user did not become root");
}

static struct rdmareg_domain *open_domain(void)
{
	struct rdmareg_domain *domain = rdmareg_domain_open(rig_device());

	if (!domain)
		fatal("%s", rdmareg_last_error());
	return domain;
}

TEST_F(user, neither_sees_nor_can_use_the_key_of_another)
{
	struct rdmareg_region *region;
	struct pair roots, own;

	ASSERT_TRUE(pair_open(&roots));
	region = rdmareg_region_create(roots.owner, buffer_new(PAGE, 1), PAGE,
				       ACCESS_RW);
	ASSERT_MADE(region);
	ASSERT_TRUE(peer_writes(&roots, key_of(region)));
	ASSERT_TRUE(rig_run("rdma resource show mr | grep -q rkey"));

	drop_privilege(variant->namespace_root);
	EXPECT_TRUE(eventually(!listing_take().count));
	EXPECT_TRUE(rig_run(
		"case $(rdma resource show mr) in *key*) false ;; *mrlen*) ;; *) false ;; esac"));
	ASSERT_TRUE(pair_open(&own));
	EXPECT_TRUE(key_is_dead(&own, key_of(region)));
}

static bool descriptor_is_useless(const struct scene *scene)
{
	int fd = raw_open();
	struct call call;
	bool ok = true;

	for (int i = 0; i < IOCTL_COUNT; i++) {
		call_init(&call, ioctl_specs[i].nr,
			  ioctl_specs[i].types ? scene->region : 0);
		ok &= call_gave(&call,
				call_make(scene_fd(scene, call.nr), &call),
				EPERM, RDMAREG_CAUSE_OTHER_PROCESS);
	}
	call_init(&call, RDMAREG_IOC_ACCEPT, raw_domain(fd));
	call.accept.listener_fd = scene->fd;
	call.accept.listener = scene->listener;
	return call_gave(&call, call_make(fd, &call), EPERM,
			 RDMAREG_CAUSE_OTHER_PROCESS) &&
	       ok;
}

TEST_F(user, gains_nothing_from_the_descriptor_of_another)
{
	static struct scene scene;
	pid_t child;

	scene_open(&scene);
	child = fork_or_die();
	if (!child) {
		drop_privilege(variant->namespace_root);
		_exit(!descriptor_is_useless(&scene));
	}
	EXPECT_TRUE(child_succeeded(child));
}

TEST_F(user, is_refused_all_that_needs_a_capability)
{
	struct rdmareg_endpoint_attr attr = { .size = sizeof(attr),
					      .qkey = CONTROLLED_QKEY };
	union ip_address low = rig_ip(AF_INET, LOW_PORT);
	uint8_t *buf = buffer_reserve(2 * MIB);
	struct rdmareg_domain *domain;
	struct rdmareg_dgram *dgram;
	struct call call;
	int fd;

	drop_privilege(variant->namespace_root);
	fd = raw_open();
	domain = open_domain();
	dgram = open_dgram(domain);

	call_init(&call, RDMAREG_IOC_ATTACH, 0);
	strcpy(call.attach.name, TEST_ATTACH_POINT);
	call.attach.addr = (uintptr_t)buf;
	call.attach.length = PAGE;
	EXPECT_TRUE(call_gave(&call, call_make(raw_open(), &call), EPERM,
			      RDMAREG_CAUSE_NEEDS_ADMIN));
	call_init(&call, RDMAREG_IOC_ATTACH_ARENA, 0);
	strcpy(call.attach_arena.name, TEST_ATTACH_POINT);
	call.attach_arena.arena_fd = -1;
	call.attach_arena.arena = raw_arena(fd, buf, PAGE);
	call.attach_arena.length = PAGE;
	EXPECT_TRUE(call_gave(&call, call_make(fd, &call), EPERM,
			      RDMAREG_CAUSE_NEEDS_ADMIN));
	EXPECT_NOT_MADE(rdmareg_listener_open(&low.sa, NULL), EACCES, LOW_PORT);
	EXPECT_NOT_MADE(rdmareg_dgram_open(domain, &attr), EPERM,
			CONTROLLED_QKEY);
	EXPECT_FAILS(rdmareg_dgram_send(dgram,
					rdmareg_address_resolve(domain, &low.sa,
								NULL,
								TIMEOUT_MS),
					qpn_of(dgram), CONTROLLED_QKEY, "", 1,
					TIMEOUT_MS),
		     EPERM, CONTROLLED_QKEY);
	EXPECT_NOT_MADE(rdmareg_region_create(domain, buf, 2 * MIB, 0), ENOMEM,
			MEMLOCK);
}

/* The two ranges hold the kernel's data and its code, and spare -1. */
static bool has_no_kernel_address(const char *what, const void *bytes,
				  size_t size)
{
	uint64_t word;

	for (size_t at = 0; at + sizeof(word) <= size; at += 4) {
		memcpy(&word, (const uint8_t *)bytes + at, sizeof(word));
		if ((word >= 0xffff800000000000 && word < 0xffffff0000000000) ||
		    (word >= 0xffffffff80000000 && word < 0xffffffffff000000))
			return complain("%s has %#llx at offset %zu", what,
					(unsigned long long)word, at);
	}
	return true;
}

/* A MAC address followed by "no VLAN" would pass for a kernel address. */
static void clear_vlan(struct rdmareg_address_info *info)
{
	if (info->vlan == 0xffff)
		info->vlan = 0;
}

static bool entry_shows_nothing_more(struct rdmareg_entry *entry)
{
	static const uint8_t zeros[sizeof(entry->info)];
	const size_t sizes[] = {
		[RDMAREG_TYPE_DOMAIN] = sizeof(entry->info.domain),
		[RDMAREG_TYPE_REGION] = sizeof(entry->info.region),
		[RDMAREG_TYPE_ADDRESS] = sizeof(entry->info.address),
		[RDMAREG_TYPE_CONN] = sizeof(entry->info.endpoint),
		[RDMAREG_TYPE_DGRAM] = sizeof(entry->info.endpoint),
	};

	if (entry->type >= ARRAY_SIZE(sizes))
		return complain("a user sees an entry of type %u", entry->type);
	if (entry->type == RDMAREG_TYPE_ADDRESS)
		clear_vlan(&entry->info.address);
	return has_no_kernel_address("an entry", entry, sizeof(*entry)) &&
	       bytes_match(entry->info.room + sizes[entry->type], zeros,
			   sizeof(zeros) - sizes[entry->type]);
}

TEST_F(user, finds_no_kernel_address_in_any_output)
{
	static struct scene scene;
	static struct call call;
	struct listing listing;

	drop_privilege(variant->namespace_root);
	scene_open(&scene);
	for (int i = 0; i < IOCTL_COUNT; i++) {
		const struct ioctl_spec *spec = &ioctl_specs[i];

		if (spec->nr == RDMAREG_IOC_ATTACH ||
		    spec->nr == RDMAREG_IOC_ATTACH_ARENA ||
		    spec->nr == RDMAREG_IOC_ARENA_IMPORT ||
		    spec->nr == RDMAREG_IOC_QUERY_SPAN)
			continue;
		scene_stage(&scene, &call, spec->nr);
		ASSERT_TRUE(call_works(scene_fd(&scene, call.nr), &call));
		ASSERT_TRUE(scene_shows_effect(&scene, &call));
		if (spec->nr == RDMAREG_IOC_QUERY_ADDRESS)
			clear_vlan(&call.data.address);
		EXPECT_TRUE(has_no_kernel_address(spec->name, &call,
						  sizeof(call)));

		/* With nothing filled in, most fail inside their handler. */
		if (spec->types & ~(1U << RDMAREG_TYPE_DOMAIN))
			continue;
		call_init(&call, spec->nr, spec->types ? scene.domain : 0);
		call_make(scene_fd(&scene, call.nr), &call);
		EXPECT_TRUE(has_no_kernel_address(spec->name, &call.err,
						  sizeof(call.err)));
	}

	listing = listing_take();
	ASSERT_LT(10, listing.count);
	for (int i = 0; i < listing.count; i++)
		EXPECT_TRUE(entry_shows_nothing_more(&listing.entries[i]));
}

/*
 * Reads what was logged since @began; one rate-limited message may be there. An
 * earlier test may have begun that message's interval, so even a short flood can get
 * the end of one burst and all of the next.
 */
static bool log_was_quiet(int log, time_t *began)
{
	long allowed = LOG_BURST * (2 + (time(NULL) - *began) / LOG_INTERVAL);
	char line[2048], last[2048] = "";
	long lines = 0;
	ssize_t length;

	while ((length = read(log, line, sizeof(line) - 1)) > 0) {
		line[length] = '\0';
		strcpy(last, line);
		lines++;
	}
	*began = time(NULL);
	/* The port's speed can add a line of its own. */
	return (errno == EAGAIN && lines <= allowed + allowed / LOG_BURST) ||
	       complain("%ld lines were logged, the last: %.*s", lines,
			(int)strcspn(last, "\n"), last);
}

TEST_F(user, cannot_flood_the_kernel_log)
{
	uint8_t *past_end = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_SHARED,
				 memfd_create("empty", 0), 0);
	struct key bad = { buffer_new(PAGE, 1), PAGE, PAGE, 0x1234 };
	union ip_address unused_port = rig_ip(AF_INET, 9);
	struct rdmareg_address *address;
	struct rdmareg_dgram *dgram;
	time_t began = time(NULL);
	struct pair pair;

	ASSERT_NE(MAP_FAILED, past_end);
	lseek(self->log, 0, SEEK_END);
	drop_privilege(variant->namespace_root);
	ASSERT_TRUE(pair_open(&pair));

	for (int i = 0; i < FLOOD; i++)
		EXPECT_NOT_MADE(rdmareg_region_create(pair.owner, past_end,
						      PAGE, ACCESS_RW),
				EFAULT, NOT_PINNABLE);
	EXPECT_TRUE(log_was_quiet(self->log, &began));

	for (int i = 0; i < FLOOD / 2; i++)
		rdmareg_dgram_close(open_dgram(pair.owner));
	EXPECT_TRUE(log_was_quiet(self->log, &began));

	/* A wrong Q_Key, the two management QPs, and one that does not exist. */
	dgram = open_dgram(pair.owner);
	address = rdmareg_address_resolve(pair.owner, &unused_port.sa, NULL,
					  TIMEOUT_MS);
	for (int i = 0; i < FLOOD; i++) {
		const uint32_t qpns[] = { qpn_of(dgram), 0, 1, 0xfffffe };

		EXPECT_OK(rdmareg_dgram_send(dgram, address,
					     qpns[i % ARRAY_SIZE(qpns)],
					     QKEY + 1, "", 1, TIMEOUT_MS));
	}
	EXPECT_TRUE(log_was_quiet(self->log, &began));

	for (int i = 0; i < FLOOD / 2; i++)
		EXPECT_NOT_MADE(rdmareg_conn_connect(pair.peer, &unused_port.sa,
						     NULL, TIMEOUT_MS),
				ECONNREFUSED, REFUSED);
	EXPECT_TRUE(log_was_quiet(self->log, &began));

	for (int i = 0; i < FLOOD / 2; i++)
		ASSERT_TRUE(peer_cannot_read(&pair, bad));
	EXPECT_TRUE(log_was_quiet(self->log, &began));
}

static void set_small_limit(void)
{
	char text[32];

	snprintf(text, sizeof(text), "%zu", SMALL_LIMIT);
	rig_write(MAX_USER_KMEM, text);
}

static bool meets_user_limit(int fd, struct call *call)
{
	return call_gave(call, call_make(fd, call), ENOMEM,
			 RDMAREG_CAUSE_USER_LIMIT) &&
	       call->err.limit == SMALL_LIMIT && call->err.value > SMALL_LIMIT;
}

/* Makes domains until one is refused; returns how many, or -1. */
static int fill_account(int fd)
{
	struct call call;
	int count = 0;

	call_init(&call, RDMAREG_IOC_DOMAIN_CREATE, 0);
	while (count < FLOOD && !call_make(fd, &call))
		count++;
	return meets_user_limit(fd, &call) ? count : -1;
}

TEST_F(user, has_one_limit_on_kernel_memory_for_all_objects_and_processes)
{
	static const unsigned int makers[] = {
		RDMAREG_IOC_REGION_CREATE, RDMAREG_IOC_ADDRESS_RESOLVE,
		RDMAREG_IOC_LISTEN,	   RDMAREG_IOC_CONNECT,
		RDMAREG_IOC_DGRAM_CREATE,
	};
	int limit = open(MAX_USER_KMEM, O_WRONLY | O_CLOEXEC);
	static struct scene scene;
	static struct call call;
	int fd, count;
	pid_t child;

	drop_privilege(variant->namespace_root);
	scene_open(&scene);
	ASSERT_LT(0, dprintf(limit, "%zu", SMALL_LIMIT));
	for (size_t i = 0; i < ARRAY_SIZE(makers); i++) {
		scene_stage(&scene, &call, makers[i]);
		EXPECT_TRUE(meets_user_limit(scene.fd, &call));
	}
	child = fork_or_die();
	if (!child)
		_exit(fill_account(raw_open()) != 0);
	EXPECT_TRUE(child_succeeded(child));

	fd = raw_open();
	scene_close(&scene);
	count = fill_account(fd);
	EXPECT_EQ(SMALL_LIMIT / (4 * KIB), count);
}

TEST_F(user, does_not_use_up_the_limit_of_another)
{
	int fd = raw_open();

	set_small_limit();
	for (size_t i = 0; i <= SMALL_LIMIT / (4 * KIB); i++)
		raw_domain(fd);
	drop_privilege(variant->namespace_root);
	EXPECT_EQ(SMALL_LIMIT / (4 * KIB), fill_account(raw_open()));
}

/* What changes the guest, and so must be put back. */
FIXTURE(guest) {
};

FIXTURE_SETUP(guest)
{
}

FIXTURE_TEARDOWN_PARENT(guest)
{
	rig_write(MAX_USER_KMEM, "0");
}

TEST_F(guest, the_users_of_a_namespace_share_the_limit_of_its_maker)
{
	char path[64], map[64];
	pid_t child;
	int status;

	set_small_limit();
	child = fork_or_die();
	if (!child) {
		become_user(TEST_UID, MIB);
		unshare_users();
		raise(SIGSTOP);
		_exit(fill_account(raw_open()) <= 0 || setuid(1) ||
		      fill_account(raw_open()) != 0);
	}
	ASSERT_EQ(child, waitpid(child, &status, WUNTRACED));
	ASSERT_TRUE(WIFSTOPPED(status));
	snprintf(path, sizeof(path), "/proc/%d/uid_map", child);
	snprintf(map, sizeof(map), "0 %d 1\n1 100000 1\n", TEST_UID);
	rig_write(path, map);
	kill(child, SIGCONT);
	EXPECT_TRUE(child_succeeded(child));
}

TEST(a_dgram_follows_the_mtu_of_its_link_at_once)
{
	struct rdmareg_endpoint_attr attr = { .size = sizeof(attr),
					      .queue.max_message = 4096 };
	struct rdmareg_domain *domain = open_domain();

	EXPECT_NOT_MADE(rdmareg_dgram_open(domain, &attr), EMSGSIZE,
			MESSAGE_SIZE);
	/* This is the least MTU with which rxe's port reports 4096. */
	ASSERT_TRUE(rig_run("ip link set %s mtu 4176", rig_netdev()));
	EXPECT_NE(NULL, rdmareg_dgram_open(domain, &attr));
	ASSERT_TRUE(rig_run("ip link set %s mtu 1500", rig_netdev()));
	EXPECT_NOT_MADE(rdmareg_dgram_open(domain, &attr), EMSGSIZE,
			MESSAGE_SIZE);
}

TEST(every_byte_in_the_name_of_a_process_stays_text)
{
	char name[16] = "";

	become_user(TEST_UID + 1, MIB);
	for (int byte = 1; byte <= UINT8_MAX; byte++) {
		name[(byte - 1) % 15] = byte;
		if (byte % 15)
			continue;
		prctl(PR_SET_NAME, name);
		open_domain();
	}
	EXPECT_TRUE(rig_run(
		"rdmareg ls --json | iconv -f UTF-8 -t UTF-8 | jq -e '%s' >/dev/null",
		"[.domains[].owner | length] == [range(17) | 15]"));
}

FIXTURE(netns) {
};

FIXTURE_VARIANT(netns) {
	bool exclusive;
};

FIXTURE_VARIANT_ADD(netns, shared) {
	.exclusive = false
};

FIXTURE_VARIANT_ADD(netns, exclusive) {
	.exclusive = true
};

/* The mode cannot change until earlier namespaces have been cleaned up. */
static bool set_netns_mode(const char *mode)
{
	return rig_run(
		"for i in $(seq 100); do rdma system set netns %s 2>/dev/null && exit; sleep 0.1; done; false",
		mode);
}

FIXTURE_SETUP(netns)
{
	if (variant->exclusive)
		ASSERT_TRUE(set_netns_mode("exclusive"));
}

FIXTURE_TEARDOWN_PARENT(netns)
{
	if (variant->exclusive)
		EXPECT_TRUE(set_netns_mode("shared"));
}

TEST_F(netns, of_a_users_own_gives_no_address_of_the_host)
{
	union ip_address ip = rig_ip(AF_INET, 0);
	union ip_address low = ip_parse("0.0.0.0", LOW_PORT);
	struct rdmareg_address_attr attr = {};
	struct rdmareg_device_info *devices;
	struct rdmareg_gid_info *gids;
	struct rdmareg_domain *domain;

	drop_privilege(true);
	domain = open_domain();
	gid_of(&ip, attr.dgid);
	attr.sgid_index = gid_index(domain, &ip);
	ASSERT_MADE(rdmareg_address_create(domain, &attr, TIMEOUT_MS));
	ASSERT_EQ(0, unshare(CLONE_NEWNET));

	EXPECT_EQ(!variant->exclusive,
		  rdmareg_list_devices(&devices, sizeof(*devices)));
	EXPECT_EQ(variant->exclusive, !listing_take().count);
	EXPECT_EQ(variant->exclusive, !rdmareg_domain_open(rig_device()));

	/* Not even through a domain that it brought along. */
	EXPECT_EQ(0, rdmareg_list_gids(domain, &gids, sizeof(*gids)));
	EXPECT_NOT_MADE(rdmareg_address_create(domain, &attr, TIMEOUT_MS),
			EADDRNOTAVAIL, NO_GID);
	EXPECT_NOT_MADE(rdmareg_conn_connect(domain, &ip.sa, NULL, TIMEOUT_MS),
			ENETUNREACH, NO_ROUTE);
	EXPECT_NOT_MADE(rdmareg_listener_open(&ip.sa, NULL), EADDRNOTAVAIL,
			NO_GID);
	EXPECT_NOT_MADE(rdmareg_listener_open(&low.sa, NULL), EACCES, LOW_PORT);
}

TEST_HARNESS_MAIN
