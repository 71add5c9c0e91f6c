// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* What librdmareg adds to the ioctls: errors, sized structs and references. */
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>

#include "lib/fixtures.h"

#include "../../common/causes.h"

/* The library's ioctls pass through here, to be counted, failed or held up. */
static struct {
	atomic_int calls;
	atomic_int reaping;
	unsigned long fail;
	struct rdmareg_error with;
	unsigned long stall;
	sem_t stalled;
	sem_t resume;
} spy;

int ioctl(int fd, unsigned long request, ...)
{
	struct rdmareg_ioc *hdr;
	va_list args;

	va_start(args, request);
	hdr = va_arg(args, struct rdmareg_ioc *);
	va_end(args);

	spy.calls++;
	spy.reaping += request == RDMAREG_IOC_REAP;
	if (request == spy.fail) {
		*(struct rdmareg_error *)(uintptr_t)hdr->error = spy.with;
		errno = rdmareg_cause_errno(&spy.with);
		return -1;
	}
	if (request == spy.stall) {
		spy.stall = 0;
		sem_post(&spy.stalled);
		sem_wait(&spy.resume);
	}
	return syscall(SYS_ioctl, fd, request, hdr);
}

static void fail_ioctl(unsigned long request, unsigned int cause,
		       uint64_t value)
{
	spy.fail = request;
	spy.with = (struct rdmareg_error){ .cause = cause, .value = value };
}

static __attribute__((format(printf, 1, 2))) bool says(const char *format, ...)
{
	char expected[1024];
	va_list args;

	va_start(args, format);
	vsnprintf(expected, sizeof(expected), format, args);
	va_end(args);
	return !strcmp(rdmareg_last_error(), expected) ||
	       complain("expected '%s'; got '%s'", expected,
			rdmareg_last_error());
}

static pthread_t start(void *(*function)(void *), void *arg)
{
	pthread_t thread;

	errno = pthread_create(&thread, NULL, function, arg);
	if (errno)
		fatal("cannot create a thread");
	return thread;
}

static long result_of(pthread_t thread)
{
	void *result;

	pthread_join(thread, &result);
	return (long)result;
}

/* What a release callback found. */
struct release {
	atomic_int calls;
	size_t pinned;
	struct pair *pair; /* if set, it tries the key */
	struct key key;
	bool key_was_dead;
};

static void note_release(void *context)
{
	struct release *release = context;

	release->calls++;
	release->pinned = vm_pin();
	if (release->pair)
		release->key_was_dead = key_is_dead(release->pair,
						    release->key);
}

static struct rdmareg_region *watched_region(struct rdmareg_domain *domain,
					     struct release *release)
{
	struct rdmareg_region_attr attr = {
		.size = sizeof(attr),
		.addr = buffer_new(PAGE, 2),
		.length = PAGE,
		.access = ACCESS_RW,
		.release = note_release,
		.context = release,
	};
	struct rdmareg_region *region = rdmareg_region_create_attr(domain,
								   &attr);

	if (!region)
		fatal("%s", rdmareg_last_error());
	return region;
}

FIXTURE(lib) {
	struct pair pair;
	struct rdmareg_region *target; /* the owner's */
	struct key key;
	struct release release;
	struct rdmareg_region *local; /* the peer's, which notes its release */
	struct rdmareg_op write; /* from local to target */
};

FIXTURE_SETUP(lib)
{
	sem_init(&spy.stalled, 0, 0);
	sem_init(&spy.resume, 0, 0);
	ASSERT_TRUE(pair_open(&self->pair));
	self->target = rdmareg_region_create(self->pair.owner,
					     buffer_new(PAGE, 1), PAGE,
					     ACCESS_RW);
	ASSERT_MADE(self->target);
	self->key = key_of(self->target);
	self->local = watched_region(self->pair.peer, &self->release);
	self->write = (struct rdmareg_op){
		.opcode = RDMAREG_OP_WRITE,
		.region = self->local,
		.length = PAGE,
		.remote_addr = self->key.iova,
		.rkey = self->key.rkey,
	};
}

/* Each test has a process of its own, whose exit frees the regions. */
FIXTURE_TEARDOWN(lib)
{
	pair_close(&self->pair);
}

static int write_and_wait(struct _test_data_lib *self, int timeout_ms)
{
	return rdmareg_conn_write(self->pair.peer_conn, self->local, 0, PAGE,
				  self->key.iova, self->key.rkey, timeout_ms);
}

static void *writer(void *self)
{
	return (void *)(long)write_and_wait(self, TIMEOUT_MS);
}

static int reap_one(struct rdmareg_conn *conn, int timeout_ms)
{
	struct rdmareg_completion done;

	return rdmareg_conn_reap(conn, &done, 1, 1, timeout_ms);
}

static void *reaper(void *conn)
{
	return (void *)(long)reap_one(conn, TIMEOUT_MS);
}

/* Causes and sentences */

TEST(every_cause_has_the_name_and_errno_that_the_header_documents)
{
	FILE *header = fopen("include/uapi/linux/rdmareg.h", "re");
	char line[256], name[64], word[64];
	int cause = 0;

	ASSERT_TRUE(header);
	while (fgets(line, sizeof(line), header)) {
		const struct rdmareg_cause_desc *desc =
			rdmareg_cause_desc(cause);

		if (sscanf(line, " * @RDMAREG_CAUSE_%63[A-Z_]: %63[^, ]", name,
			   word) != 2)
			continue;
		/* C keeps the constants distinct, and so the names are too. */
		for (char *c = name; *c; c++)
			*c = *c == '_' ? '-' : *c - 'A' + 'a';
		ASSERT_STREQ(name, rdmareg_cause_name(cause));
		EXPECT_STREQ(word[0] == 'E' ? word : "0",
			     strerrorname_np(desc->errnum));
		cause++;
	}
	fclose(header);
	EXPECT_GT(cause, RDMAREG_CAUSE_TRANSFER_FAILED);
	EXPECT_STREQ("unknown", rdmareg_cause_name(cause));
	EXPECT_STREQ("unknown", rdmareg_cause_name(-1));
}

TEST(a_failed_registration_gives_its_arguments_and_the_limit)
{
	uint8_t *buf = buffer_new(17 * PAGE, 1);
	struct rdmareg_domain *domain;

	become_user(TEST_UID, 64 * KIB);
	domain = rdmareg_domain_open(NULL);
	ASSERT_MADE(domain);
	EXPECT_NOT_MADE(rdmareg_region_create(domain, buf, 17 * PAGE,
					      ACCESS_WRITE),
			ENOMEM, MEMLOCK);
	EXPECT_TRUE(says(
		"cannot register 69632 bytes at %p for remote-write on %s: RLIMIT_MEMLOCK is 65536 bytes, 0 are pinned",
		buf, rig_device()));
	EXPECT_EQ(64 * KIB, rdmareg_last_details()->limit);

	rdmareg_region_create(domain, buf, 0,
			      RDMAREG_ACCESS_LOCAL_WRITE | ACCESS_READ);
	EXPECT_TRUE(says(
		"cannot register 0 bytes at %p for local-write,remote-read on %s: the length is zero",
		buf, rig_device()));
}

TEST_F(lib, a_sentence_names_an_errno_a_status_or_a_newer_cause)
{
	const char *prefix = "cannot revoke a domain on";

	fail_ioctl(RDMAREG_IOC_REVOKE, RDMAREG_CAUSE_DEVICE_FAILED, EBUSY);
	EXPECT_FAILS(rdmareg_domain_revoke(self->pair.owner), EBUSY,
		     DEVICE_FAILED);
	EXPECT_TRUE(says("%s %s: the RDMA driver failed with errno 16 (%s)",
			 prefix, rig_device(), strerror(EBUSY)));

	fail_ioctl(RDMAREG_IOC_REVOKE, RDMAREG_CAUSE_TRANSFER_FAILED, 13);
	rdmareg_domain_revoke(self->pair.owner);
	EXPECT_TRUE(says(
		"%s %s: the operation completed with status 13 (RNR_RETRY_EXC_ERR)",
		prefix, rig_device()));

	fail_ioctl(RDMAREG_IOC_REVOKE, 5000, 0);
	EXPECT_EQ(-EIO, rdmareg_domain_revoke(self->pair.owner));
	EXPECT_TRUE(says("%s %s: cause 5000 (%s)", prefix, rig_device(),
			 strerror(EIO)));
}

TEST(a_device_name_of_any_bytes_or_length_stays_on_one_line)
{
	const char *why = rdmareg_causes[RDMAREG_CAUSE_UNKNOWN_DEVICE].text;
	char name[5000] = {};

	EXPECT_NOT_MADE(rdmareg_domain_open("a\n%s\\\xff"), ENODEV,
			UNKNOWN_DEVICE);
	EXPECT_TRUE(says("cannot open a domain on a\\x0a%%s\\x5c\\xff: %s",
			 why));
	EXPECT_NOT_MADE(rdmareg_domain_open(""), ENODEV, UNKNOWN_DEVICE);

	memset(name, '\n', sizeof(name) - 1);
	EXPECT_NOT_MADE(rdmareg_domain_open(name), ENODEV, UNKNOWN_DEVICE);
	EXPECT_FALSE(strchr(rdmareg_last_error(), '\n'));
	EXPECT_TRUE(strstr(rdmareg_last_error(), "\\x0a...: "));
	EXPECT_TRUE(strstr(rdmareg_last_error(), why));
}

static void *fail_in_another_way(void *unused __attribute__((unused)))
{
	bool was_clean = !rdmareg_last_cause() && says("no error");

	rdmareg_region_revoke(NULL);
	return (void *)(long)(was_clean &&
			      says("cannot revoke a region: region is NULL"));
}

TEST_F(lib, a_failure_outlasts_successes_and_the_failures_of_other_threads)
{
	unsigned int access;

	EXPECT_FAILS(rdmareg_access_parse("remote-read,x", &access), EINVAL,
		     ACCESS_TEXT);
	EXPECT_TRUE(result_of(start(fail_in_another_way, NULL)));
	EXPECT_OK(write_and_wait(self, TIMEOUT_MS));
	EXPECT_OK(rdmareg_region_put(self->local));

	EXPECT_EQ(RDMAREG_CAUSE_ACCESS_TEXT, rdmareg_last_cause());
	EXPECT_EQ(12, rdmareg_last_details()->value);
	EXPECT_TRUE(says(
		"cannot read rights from 'remote-read,x': no right is named at offset 12"));
}

/* Arguments */

#define EXPECT_MISSING(call)                        \
	EXPECT_TRUE((forget(),                      \
		     call_failed_with(call, EINVAL, \
				      RDMAREG_CAUSE_MISSING_ARGUMENT)))
#define EXPECT_NONE_MISSING(call) EXPECT_MISSING((call) ? 0 : -errno)

/* So that a check cannot pass on what the call before it left. */
static void forget(void)
{
	rdmareg_access_format(0, NULL, 0);
}

TEST_F(lib, null_for_an_object_is_a_cause)
{
	union ip_address ip = rig_ip(AF_INET, 0);
	struct rdmareg_address_attr attr = {};
	struct rdmareg_sender sender = {};
	struct rdmareg_completion done;
	struct rdmareg_gid_info *gids;
	struct rdmareg_entry room;
	void *out = &room;

	EXPECT_MISSING(rdmareg_list_gids(NULL, &gids, sizeof(*gids)));
	EXPECT_NONE_MISSING(rdmareg_domain_get(NULL));
	EXPECT_MISSING(rdmareg_domain_revoke(NULL));
	EXPECT_MISSING(rdmareg_domain_query_device(NULL, out, sizeof(room)));
	EXPECT_MISSING(rdmareg_domain_fd(NULL));
	EXPECT_NONE_MISSING(rdmareg_region_create(NULL, out, 1, 0));
	EXPECT_NONE_MISSING(rdmareg_region_get(NULL));
	EXPECT_MISSING(rdmareg_region_query(NULL, out, sizeof(room)));
	EXPECT_NONE_MISSING(rdmareg_region_rkey(NULL));
	EXPECT_NONE_MISSING(rdmareg_address_create(NULL, &attr, 0));
	EXPECT_NONE_MISSING(rdmareg_address_resolve(NULL, &ip.sa, NULL, 0));
	EXPECT_NONE_MISSING(rdmareg_address_reply(NULL, &sender, 0));
	EXPECT_NONE_MISSING(rdmareg_address_get(NULL));
	EXPECT_MISSING(rdmareg_address_query(NULL, out, sizeof(room)));
	EXPECT_MISSING(rdmareg_listener_shutdown(NULL));
	EXPECT_MISSING(rdmareg_listener_query(NULL, out, sizeof(room)));
	EXPECT_MISSING(rdmareg_listener_fd(NULL));
	EXPECT_NONE_MISSING(rdmareg_conn_connect(NULL, &ip.sa, NULL, 0));
	EXPECT_NONE_MISSING(rdmareg_conn_accept(NULL, self->pair.listener, NULL,
						0));
	EXPECT_MISSING(rdmareg_conn_shutdown(NULL));
	EXPECT_MISSING(rdmareg_conn_query(NULL, out, sizeof(room)));
	EXPECT_MISSING(rdmareg_conn_submit(NULL, &self->write, 1));
	EXPECT_MISSING(rdmareg_conn_reap(NULL, &done, 1, 1, 0));
	EXPECT_MISSING(rdmareg_conn_fetch_add(NULL, 0, 0, 1, NULL, 1));
	EXPECT_MISSING(rdmareg_conn_receive(NULL, out, 1, 0));
	EXPECT_NONE_MISSING(rdmareg_dgram_open(NULL, NULL));
	EXPECT_MISSING(rdmareg_dgram_shutdown(NULL));
	EXPECT_MISSING(rdmareg_dgram_query(NULL, out, sizeof(room)));
	EXPECT_MISSING(rdmareg_dgram_submit(NULL, &self->write, 1));
	EXPECT_MISSING(rdmareg_dgram_reap(NULL, &done, 1, 1, 0));
	EXPECT_MISSING(rdmareg_dgram_send(NULL, NULL, 1, 1, "x", 1, 1));
	EXPECT_MISSING(rdmareg_dgram_receive(NULL, out, 1, NULL, 0));

	EXPECT_OK(rdmareg_region_put(NULL));
	EXPECT_OK(rdmareg_address_put(NULL));
	rdmareg_dgram_close(NULL);
}

TEST_F(lib, null_for_another_argument_is_a_cause)
{
	struct rdmareg_domain *domain = self->pair.peer;
	struct rdmareg_conn *conn = self->pair.peer_conn;
	struct rdmareg_dgram *dgram = rdmareg_dgram_open(domain, NULL);
	unsigned int access;

	ASSERT_MADE(dgram);
	EXPECT_MISSING(rdmareg_access_format(0, NULL, 1));
	EXPECT_MISSING(rdmareg_access_parse(NULL, &access));
	EXPECT_MISSING(rdmareg_access_parse("local-read", NULL));
	EXPECT_MISSING(rdmareg_list_devices(NULL, PAGE));
	EXPECT_MISSING(rdmareg_list_gids(domain, NULL, PAGE));
	EXPECT_MISSING(rdmareg_list_objects(NULL, PAGE));
	EXPECT_NONE_MISSING(rdmareg_domain_open_attr(NULL));
	EXPECT_NONE_MISSING(rdmareg_region_create_attr(domain, NULL));
	EXPECT_MISSING(rdmareg_region_query(self->local, NULL, PAGE));
	EXPECT_NONE_MISSING(rdmareg_address_create(domain, NULL, 0));
	EXPECT_NONE_MISSING(rdmareg_address_resolve(domain, NULL, NULL, 0));
	EXPECT_NONE_MISSING(rdmareg_address_reply(domain, NULL, 0));
	EXPECT_NONE_MISSING(rdmareg_listener_open(NULL, NULL));
	EXPECT_NONE_MISSING(rdmareg_conn_connect(domain, NULL, NULL, 0));
	EXPECT_NONE_MISSING(rdmareg_conn_accept(domain, NULL, NULL, 0));
	EXPECT_MISSING(rdmareg_conn_submit(conn, NULL, 1));
	EXPECT_MISSING(rdmareg_conn_reap(conn, NULL, 1, 1, 0));
	EXPECT_MISSING(rdmareg_conn_read(conn, NULL, 0, 1, 0, 0, 1));
	EXPECT_MISSING(rdmareg_conn_send(conn, NULL, 1, 1));
	EXPECT_MISSING(rdmareg_conn_receive(conn, NULL, 1, 0));
	EXPECT_MISSING(rdmareg_dgram_send(dgram, NULL, 1, 1, "x", 1, 1));
}

TEST_F(lib, a_size_past_32_bits_is_not_cut_short)
{
	struct rdmareg_conn *conn = self->pair.peer_conn;
	struct rdmareg_region_info info;
	char byte;

	if (SIZE_MAX == UINT32_MAX)
		SKIP(return, "size_t has 32 bits");
	EXPECT_FAILS(rdmareg_conn_write(conn, self->local, 0, 4 * GIB + 1,
					self->key.iova, self->key.rkey,
					TIMEOUT_MS),
		     EMSGSIZE, MESSAGE_SIZE);
	EXPECT_FAILS(rdmareg_conn_send(conn, "x", 4 * GIB + 1, TIMEOUT_MS),
		     EMSGSIZE, MESSAGE_SIZE);
	EXPECT_FAILS(rdmareg_region_query(self->local, &info,
					  4 * GIB + sizeof(info)),
		     E2BIG, UNKNOWN_TAIL);
	EXPECT_FAILS(rdmareg_conn_submit(conn, &self->write, UINT32_MAX),
		     EINVAL, BAD_DEPTH);
	ASSERT_OK(rdmareg_conn_send(conn, "x", 1, TIMEOUT_MS));
	EXPECT_EQ(1, rdmareg_conn_receive(self->pair.owner_conn, &byte, 4 * GIB,
					  TIMEOUT_MS));
}

union attr {
	struct {
		uint32_t size;
		uint32_t flags;
	};
	struct rdmareg_domain_attr domain;
	struct rdmareg_region_attr region;
	struct rdmareg_listener_attr listener;
	struct rdmareg_endpoint_attr endpoint;
	uint8_t bytes[256];
};

enum attr_kind {
	DOMAIN,
	REGION,
	LISTENER,
	ENDPOINT
};

static void *make(struct rdmareg_domain *domain, enum attr_kind kind,
		  union attr attr)
{
	union ip_address ip = rig_ip(AF_INET, 0);

	switch (kind) {
	case DOMAIN:
		return rdmareg_domain_open_attr(&attr.domain);
	case REGION:
		attr.region.addr = buffer_new(PAGE, 1);
		attr.region.length = PAGE;
		return rdmareg_region_create_attr(domain, &attr.region);
	case LISTENER:
		return rdmareg_listener_open(&ip.sa, &attr.listener);
	default:
		return rdmareg_dgram_open(domain, &attr.endpoint);
	}
}

TEST_F(lib, an_attribute_struct_can_grow_only_by_zeroes)
{
	static const uint32_t sizes[] = {
		[DOMAIN] = sizeof(struct rdmareg_domain_attr),
		[REGION] = sizeof(struct rdmareg_region_attr),
		[LISTENER] = sizeof(struct rdmareg_listener_attr),
		[ENDPOINT] = sizeof(struct rdmareg_endpoint_attr),
	};
	struct rdmareg_domain *domain = self->pair.owner;

	for (enum attr_kind kind = DOMAIN; kind <= ENDPOINT; kind++) {
		union attr attr = { .bytes = {} };
		uint32_t size = sizes[kind];

		/* The size at the first release, past which nothing is read. */
		attr.size = kind == REGION ?
				    offsetof(union attr, region.deadline_ms) :
				    size;
		attr.bytes[attr.size] = 1;
		ASSERT_MADE(make(domain, kind, attr));
		attr.bytes[attr.size--] = 0;
		EXPECT_NOT_MADE(make(domain, kind, attr), EINVAL, SHORT_STRUCT);
		attr.size = UINT32_MAX;
		EXPECT_NOT_MADE(make(domain, kind, attr), E2BIG, UNKNOWN_TAIL);
		attr.size = size + 8;
		attr.bytes[size + 8] = 1;
		ASSERT_MADE(make(domain, kind, attr));
		attr.bytes[size + 7] = 1;
		EXPECT_NOT_MADE(make(domain, kind, attr), E2BIG, UNKNOWN_TAIL);
		attr.size = size;
		attr.flags = 1U << 31;
		EXPECT_NOT_MADE(make(domain, kind, attr), EOPNOTSUPP,
				UNKNOWN_FLAG);
	}
}

TEST_F(lib, reserved_and_unused_fields_are_refused)
{
	struct rdmareg_domain *domain = self->pair.owner;
	union attr attr = { .bytes = {} }, clean;
	struct rdmareg_op ops[] = { self->write, self->write };

	attr.size = sizeof(attr);
	clean = attr;
	attr.region.reserved_ptr = &attr;
	EXPECT_NOT_MADE(make(domain, REGION, attr), EOPNOTSUPP, RESERVED);
	attr = clean;
	attr.listener.reserved = 1;
	EXPECT_NOT_MADE(make(domain, LISTENER, attr), EOPNOTSUPP, RESERVED);
	attr = clean;
	attr.endpoint.src = &self->pair.listening_at.sa;
	EXPECT_NOT_MADE(make(domain, ENDPOINT, attr), EOPNOTSUPP, RESERVED);
	EXPECT_NOT_MADE(rdmareg_conn_accept(domain, self->pair.listener,
					    &attr.endpoint, 0),
			EOPNOTSUPP, RESERVED);

	ops[1].reserved[1] = 1;
	EXPECT_FAILS(rdmareg_conn_submit(self->pair.peer_conn, ops, 2),
		     EOPNOTSUPP, RESERVED);
	EXPECT_EQ(1, rdmareg_last_details()->index);
	EXPECT_TRUE(strstr(rdmareg_last_error(), "at index 1 of 2"));
}

TEST_F(lib, a_filled_struct_may_be_longer_and_its_tail_is_zeroed)
{
	struct {
		struct rdmareg_region_info info;
		uint64_t tail;
		uint64_t beyond;
	} region = { .tail = 1, .beyond = 1 };
	struct longer_gid {
		struct rdmareg_gid_info info;
		uint64_t tail;
	};
	struct longer_gid *longer;
	struct rdmareg_gid_info *gids;
	int count;

	EXPECT_FAILS(rdmareg_region_query(self->local, &region.info,
					  offsetof(typeof(region.info),
						   parent)),
		     EINVAL, SHORT_STRUCT);
	EXPECT_OK(rdmareg_region_query(self->local, &region.info,
				       sizeof(region.info) + 8));
	EXPECT_EQ(PAGE, region.info.length);
	EXPECT_EQ(0, region.tail);
	EXPECT_EQ(1, region.beyond);

	EXPECT_FAILS(rdmareg_list_gids(self->pair.owner, &gids,
				       sizeof(*gids) - 1),
		     EINVAL, SHORT_STRUCT);
	count = rdmareg_list_gids(self->pair.owner, &gids, sizeof(*gids));
	ASSERT_GT(count, 1);
	ASSERT_EQ(count, rdmareg_list_gids(self->pair.owner, (void *)&longer,
					   sizeof(*longer)));
	for (int i = 0; i < count; i++) {
		EXPECT_TRUE(bytes_match(&longer[i].info, &gids[i],
					sizeof(*gids)));
		EXPECT_EQ(0, longer[i].tail);
	}
}

TEST_F(lib, handles_of_two_domains_are_not_mixed_up)
{
	union attr attr = { .bytes = {} };

	attr.size = sizeof(attr);
	attr.region.conn = self->pair.peer_conn;
	EXPECT_NOT_MADE(make(self->pair.owner, REGION, attr), EXDEV,
			OTHER_DOMAIN);
	EXPECT_FAILS(rdmareg_conn_submit(self->pair.owner_conn, &self->write,
					 1),
		     EXDEV, OTHER_DOMAIN);
}

/* References and the release callback */

TEST_F(lib, registering_and_putting_are_one_ioctl_each)
{
	struct rdmareg_region *region;

	spy.calls = 0;
	region = rdmareg_region_create(self->pair.owner, self->key.memory, PAGE,
				       ACCESS_RW);
	ASSERT_MADE(region);
	EXPECT_OK(rdmareg_region_put(rdmareg_region_get(region)));
	EXPECT_OK(rdmareg_region_put(region));
	EXPECT_EQ(2, spy.calls);
}

TEST(a_domains_descriptor_closes_on_exec_and_with_its_last_object)
{
	struct rdmareg_domain *domain = rdmareg_domain_open(NULL);
	struct release release = {};
	struct rdmareg_region *region = watched_region(domain, &release);
	int fd = rdmareg_domain_fd(domain);

	rdmareg_domain_close(domain);
	EXPECT_EQ(FD_CLOEXEC, fcntl(fd, F_GETFD));
	EXPECT_OK(rdmareg_region_put(region));
	EXPECT_EQ(-1, fcntl(fd, F_GETFD));
}

TEST_F(lib, the_last_put_calls_back_with_the_key_dead_and_nothing_pinned)
{
	struct release release = { .pair = &self->pair };
	size_t pinned = vm_pin();
	struct rdmareg_region *region = watched_region(self->pair.owner,
						       &release);

	release.key = key_of(region);
	EXPECT_OK(rdmareg_region_put(rdmareg_region_get(region)));
	EXPECT_TRUE(peer_writes(&self->pair, release.key));
	EXPECT_EQ(0, release.calls);

	EXPECT_OK(rdmareg_region_put(region));
	EXPECT_EQ(1, release.calls);
	EXPECT_EQ(pinned, release.pinned);
	EXPECT_TRUE(release.key_was_dead);
}

TEST_F(lib, a_key_that_could_not_be_killed_is_reported_and_not_called_back)
{
	fail_ioctl(RDMAREG_IOC_REVOKE, RDMAREG_CAUSE_DEVICE_FAILED, EBUSY);
	EXPECT_FAILS(rdmareg_region_put(self->local), EBUSY, DEVICE_FAILED);
	EXPECT_EQ(0, self->release.calls);
}

TEST_F(lib, a_put_after_the_device_is_removed_calls_back)
{
	EXPECT_TRUE(rig_run("rig-unplug && rig-replug"));
	EXPECT_OK(rdmareg_region_put(self->local));
	EXPECT_EQ(1, self->release.calls);
	EXPECT_EQ(0, self->release.pinned);
	EXPECT_EQ(RDMAREG_CAUSE_NONE, rdmareg_last_cause());
}

TEST_F(lib, an_operation_holds_its_region_until_it_is_reaped)
{
	struct pollfd ready = { rdmareg_domain_fd(self->pair.peer), POLLIN, 0 };
	struct rdmareg_conn *conn = self->pair.peer_conn;
	struct rdmareg_completion done;
	struct rdmareg_region_info info;
	struct rdmareg_op ops[40];
	const unsigned int count = ARRAY_SIZE(ops);

	for (unsigned int i = 0; i < count; i++) {
		ops[i] = self->write;
		ops[i].cookie = UINT64_MAX - i;
	}
	ASSERT_OK(rdmareg_conn_submit(conn, ops, count));
	EXPECT_OK(rdmareg_region_query(self->local, &info, sizeof(info)));
	EXPECT_EQ(count + 1, info.holders);
	EXPECT_OK(rdmareg_region_put(self->local));
	ASSERT_EQ(1, poll(&ready, 1, TIMEOUT_MS));

	for (unsigned int i = 0; i < count; i++) {
		ASSERT_EQ(0, self->release.calls);
		ASSERT_EQ(1, rdmareg_conn_reap(conn, &done, 1, 1, TIMEOUT_MS));
		EXPECT_EQ(ops[i].cookie, done.cookie);
		EXPECT_EQ(0, done.error);
	}
	EXPECT_EQ(1, self->release.calls);
	EXPECT_TRUE(pattern_matches(self->key.memory, PAGE, 2));
}

TEST_F(lib, closing_a_conn_releases_what_was_not_reaped)
{
	ASSERT_OK(rdmareg_conn_submit(self->pair.peer_conn, &self->write, 1));
	EXPECT_OK(rdmareg_region_put(self->local));
	EXPECT_EQ(0, self->release.calls);
	pair_close(&self->pair);
	EXPECT_EQ(1, self->release.calls);
	EXPECT_EQ(PAGE, self->release.pinned);
}

TEST_F(lib, a_refused_batch_holds_nothing)
{
	struct rdmareg_op ops[] = { self->write, self->write };

	ops[1].offset = 1;
	EXPECT_FAILS(rdmareg_conn_submit(self->pair.peer_conn, ops, 2), ERANGE,
		     OUT_OF_BOUNDS);
	EXPECT_OK(write_and_wait(self, TIMEOUT_MS));
	EXPECT_OK(rdmareg_region_put(self->local));
	EXPECT_EQ(1, self->release.calls);
}

static void send_farewell(void *conn)
{
	call_succeeded(rdmareg_conn_send(conn, "bye", 3, TIMEOUT_MS));
}

TEST_F(lib, a_callback_inside_a_reap_can_use_the_conn)
{
	struct rdmareg_conn *conn = self->pair.peer_conn;
	union attr attr = { .bytes = {} };
	char message[8];

	attr.size = sizeof(attr);
	attr.region.release = send_farewell;
	attr.region.context = conn;
	self->write.region = make(self->pair.peer, REGION, attr);
	ASSERT_OK(rdmareg_conn_submit(conn, &self->write, 1));
	EXPECT_OK(rdmareg_region_put(self->write.region));
	EXPECT_EQ(1, reap_one(conn, TIMEOUT_MS));
	EXPECT_EQ(3, rdmareg_conn_receive(self->pair.owner_conn, message,
					  sizeof(message), TIMEOUT_MS));
}

/* Threads and children */

TEST_F(lib, a_waiting_reap_holds_up_neither_submit_nor_receive_nor_shutdown)
{
	struct rdmareg_conn *conn = self->pair.peer_conn;
	pthread_t thread = start(reaper, conn);
	char byte;

	ASSERT_TRUE(eventually(spy.reaping == 1));
	EXPECT_FAILS(rdmareg_conn_receive(conn, &byte, 1, 0), ETIMEDOUT,
		     TIMEOUT);
	EXPECT_FAILS(write_and_wait(self, TIMEOUT_MS), EBUSY, QUEUE_BUSY);
	EXPECT_OK(rdmareg_conn_submit(conn, &self->write, 1));
	EXPECT_EQ(1, result_of(thread));

	thread = start(reaper, conn);
	ASSERT_TRUE(eventually(spy.reaping == 2));
	EXPECT_OK(rdmareg_conn_shutdown(conn));
	EXPECT_EQ(-ENOTCONN, result_of(thread));
}

TEST_F(lib, a_reap_does_not_take_a_blocking_operations_completion)
{
	struct rdmareg_conn *conn = self->pair.peer_conn;
	struct rdmareg_completion done;
	pthread_t thread;

	spy.stall = RDMAREG_IOC_REAP;
	thread = start(writer, self);
	sem_wait(&spy.stalled);

	self->write.cookie = 7;
	EXPECT_OK(rdmareg_conn_submit(conn, &self->write, 1));
	EXPECT_FAILS(reap_one(conn, 200), ETIMEDOUT, TIMEOUT);
	EXPECT_EQ(0, rdmareg_conn_reap(conn, &done, 0, 1, 0));
	sem_post(&spy.resume);
	EXPECT_EQ(1, rdmareg_conn_reap(conn, &done, 1, 1, TIMEOUT_MS));
	EXPECT_EQ(7, done.cookie);
	EXPECT_EQ(0, result_of(thread));
}

static bool child_is_refused_and_closes(struct _test_data_lib *self)
{
	int cause = RDMAREG_CAUSE_OTHER_PROCESS;
	struct rdmareg_conn *conn = self->pair.peer_conn;
	bool ok = call_failed_with(write_and_wait(self, -1), EPERM, cause) &&
		  call_failed_with(rdmareg_conn_submit(conn, &self->write, 1),
				   EPERM, cause) &&
		  call_failed_with(reap_one(conn, -1), EPERM, cause) &&
		  call_succeeded(rdmareg_region_put(self->local)) &&
		  call_succeeded(rdmareg_region_put(self->target));

	pair_close(&self->pair);
	return ok && !self->release.calls;
}

TEST_F(lib, a_child_forked_while_locks_are_held_is_refused_and_can_close)
{
	pthread_t thread;
	pid_t pid;

	spy.stall = RDMAREG_IOC_SUBMIT;
	thread = start(writer, self);
	sem_wait(&spy.stalled);

	pid = fork_or_die();
	if (!pid) {
		alarm(TIMEOUT_MS / 1000);
		_exit(!child_is_refused_and_closes(self));
	}
	EXPECT_TRUE(child_succeeded(pid));

	sem_post(&spy.resume);
	EXPECT_EQ(0, result_of(thread));
	EXPECT_TRUE(pattern_matches(self->key.memory, PAGE, 2));
}

TEST_HARNESS_MAIN
