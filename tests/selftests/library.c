// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* What librdmareg makes of its arguments, and how it reports a failure. */
#include "lib/library_fixture.h"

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

TEST(a_program_of_the_first_release_can_list_devices)
{
	size_t first_size = offsetof(struct rdmareg_device_info, dma);
	struct rdmareg_device_info *devices;

	ASSERT_EQ(1, rdmareg_list_devices(&devices, first_size));
	EXPECT_STREQ(rig_device(), devices->name);
	free(devices);
	EXPECT_FAILS(rdmareg_list_devices(&devices, first_size - 1), EINVAL,
		     SHORT_STRUCT);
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
		if (kind == REGION)
			attr.size = offsetof(union attr, region.deadline_ms);
		else if (kind == ENDPOINT)
			attr.size = offsetof(union attr, endpoint.context);
		else
			attr.size = size;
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
	attr.listener.reserved[2] = 1;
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

TEST_HARNESS_MAIN
