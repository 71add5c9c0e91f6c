// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* user/examples/block-server.c, as its clients see it. */
#include <dirent.h>
#include <endian.h>
#include <signal.h>
#include <sys/resource.h>

#include "lib/fixtures.h"
#include "lib/held.h"

#define PORT 7471
#define BLOCKS 1024
#define BLOCK_BYTES PAGE
/* The first outlasts any test. The second leaves time to send the key. */
#define LONG_MS 3600000
#define SHORT_MS (3000 * rig_slowdown())

enum command {
	READ = 1,
	WRITE,
	DONE
};

enum status {
	OK,
	BAD_REQUEST,
	BUSY
};

struct client {
	struct rdmareg_domain *domain;
	struct rdmareg_conn *conn;
	struct rdmareg_region *region;
	uint8_t *buffer; /* one block and one more byte */
	struct rdmareg_token token; /* the last that it was given */
};

/* The server has no privilege, and may pin its disk only once. */
static pid_t start_server(int deadline_ms)
{
	pid_t server = fork_or_die();
	char text[16];

	if (server)
		return server;
	snprintf(text, sizeof(text), "%d", deadline_ms);
	become_user(TEST_UID, BLOCKS * BLOCK_BYTES);
	execl("build/examples/block-server", "block-server",
	      rig_env("RDMAREG_TEST_IP"), text, NULL);
	fatal("cannot run the example");
}

/* Returns false if the server had already ended by itself. */
static bool stop_server(pid_t server)
{
	int status;

	return !kill(server, SIGTERM) && waitpid(server, &status, 0) > 0 &&
	       WIFSIGNALED(status) && WTERMSIG(status) == SIGTERM;
}

static struct client client_open(void)
{
	union ip_address ip = rig_ip(AF_INET, PORT);
	struct client client = {
		.domain = rdmareg_domain_open(rig_device()),
		.buffer = buffer_new(BLOCK_BYTES + 1, 0),
	};

	client.region = rdmareg_region_create(client.domain, client.buffer,
					      BLOCK_BYTES + 1,
					      RDMAREG_ACCESS_LOCAL_WRITE);
	if (client.region)
		(void)eventually((client.conn =
					  rdmareg_conn_connect(client.domain,
							       &ip.sa, NULL,
							       TIMEOUT_MS)));
	if (!client.conn)
		fatal("%s", rdmareg_last_error());
	return client;
}

/* Returns the reply's status, or a negative errno. */
static int exchange(struct client *client, const void *request, size_t size)
{
	struct {
		uint32_t status;
		uint8_t token[RDMAREG_TOKEN_SIZE];
	} reply;
	int ret = rdmareg_conn_send(client->conn, request, size, TIMEOUT_MS);

	if (!ret)
		ret = rdmareg_conn_receive(client->conn, &reply, sizeof(reply),
					   TIMEOUT_MS);
	if (ret < 0)
		return ret;
	if (ret != sizeof(reply))
		fatal("a reply has %d bytes", ret);
	/* A reply with no token leaves the last one in place. */
	if (!rdmareg_token_decode(reply.token, sizeof(reply.token),
				  &client->token) &&
	    reply.status)
		fatal("a refusal has a token");
	return le32toh(reply.status);
}

static int ask(struct client *client, uint32_t command, uint32_t block)
{
	uint32_t request[] = { htole32(command), htole32(block) };

	return exchange(client, request, sizeof(request));
}

static int pull(struct client *client, size_t length)
{
	return rdmareg_conn_read(client->conn, client->region, 0, length,
				 client->token.iova, client->token.rkey,
				 TIMEOUT_MS);
}

static int push(struct client *client, size_t length, unsigned int seed)
{
	pattern_fill(client->buffer, length, seed);
	return rdmareg_conn_write(client->conn, client->region, 0, length,
				  client->token.iova, client->token.rkey,
				  TIMEOUT_MS);
}

/* A client whose conn has ended may hold the block for a moment longer. */
static bool borrows(struct client *client, uint32_t command, uint32_t block)
{
	int status;

	(void)eventually((status = ask(client, command, block)) != BUSY);
	return status == OK || complain("block %u gives %d", block, status);
}

static bool writes(struct client *client, uint32_t block, unsigned int seed)
{
	return borrows(client, WRITE, block) &&
	       call_succeeded(push(client, BLOCK_BYTES, seed)) &&
	       ask(client, DONE, block) == OK;
}

static bool reads(struct client *client, uint32_t block, unsigned int seed)
{
	memset(client->buffer, 0, BLOCK_BYTES);
	return borrows(client, READ, block) &&
	       call_succeeded(pull(client, BLOCK_BYTES)) &&
	       pattern_matches(client->buffer, BLOCK_BYTES, seed) &&
	       ask(client, DONE, block) == OK;
}

static int descriptors_of(pid_t pid)
{
	char path[32];
	int count = 0;
	DIR *dir;

	snprintf(path, sizeof(path), "/proc/%d/fd", pid);
	dir = opendir(path);
	if (!dir)
		fatal("cannot open %s", path);
	while (readdir(dir))
		count++;
	closedir(dir);
	return count;
}

static unsigned int waiting_for(pid_t server)
{
	struct rdmareg_listener_info *listeners;
	int count = rdmareg_list_listeners(&listeners, sizeof(*listeners));
	unsigned int pending = 0;

	if (count < 0)
		fatal("%s", rdmareg_last_error());
	for (int i = 0; i < count; i++)
		if ((pid_t)listeners[i].pid == server)
			pending = listeners[i].pending;
	free(listeners);
	return pending;
}

FIXTURE(served) {
	pid_t server;
	struct client a, b;
};

/* Blocks 7 and 8 hold the patterns of those numbers. */
FIXTURE_SETUP(served)
{
	self->server = start_server(LONG_MS);
	self->a = client_open();
	self->b = client_open();
	ASSERT_TRUE(writes(&self->a, 7, 7));
	ASSERT_TRUE(writes(&self->b, 8, 8));
}

FIXTURE_TEARDOWN(served)
{
	EXPECT_TRUE(stop_server(self->server));
}

TEST_F(served, each_client_reads_what_the_other_wrote)
{
	ASSERT_TRUE(writes(&self->a, 0, 1));
	ASSERT_TRUE(writes(&self->b, BLOCKS - 1, 2));
	EXPECT_TRUE(reads(&self->b, 0, 1));
	EXPECT_TRUE(reads(&self->a, BLOCKS - 1, 2));
	EXPECT_TRUE(reads(&self->b, 7, 7));
	EXPECT_TRUE(reads(&self->a, 8, 8));
}

TEST_F(served, a_client_cannot_take_the_block_or_the_key_of_another)
{
	ASSERT_EQ(OK, ask(&self->a, WRITE, 7));
	EXPECT_EQ(BUSY, ask(&self->b, READ, 7));
	EXPECT_EQ(BUSY, ask(&self->b, WRITE, 7));
	self->b.token = self->a.token;
	EXPECT_FAILS(push(&self->b, BLOCK_BYTES, 1), EACCES, REMOTE_ACCESS);
	EXPECT_TRUE(reads(&self->a, 7, 7));
}

TEST_F(served, a_key_does_not_reach_the_next_block)
{
	ASSERT_EQ(OK, ask(&self->a, WRITE, 7));
	self->a.token.iova += BLOCK_BYTES;
	EXPECT_FAILS(push(&self->a, 1, 1), EACCES, REMOTE_ACCESS);
	EXPECT_TRUE(reads(&self->b, 8, 8));
	ASSERT_TRUE(borrows(&self->b, READ, 7));
	EXPECT_FAILS(pull(&self->b, BLOCK_BYTES + 1), EACCES, REMOTE_ACCESS);
}

TEST_F(served, a_key_for_reading_does_not_write)
{
	ASSERT_EQ(OK, ask(&self->a, READ, 7));
	EXPECT_FAILS(push(&self->a, BLOCK_BYTES, 1), EACCES, REMOTE_ACCESS);
	EXPECT_TRUE(reads(&self->b, 7, 7));
}

TEST_F(served, a_key_ends_with_its_request)
{
	ASSERT_TRUE(writes(&self->a, 7, 1));
	EXPECT_FAILS(push(&self->a, BLOCK_BYTES, 2), EACCES, REMOTE_ACCESS);
	EXPECT_TRUE(reads(&self->b, 7, 1));
}

TEST_F(served, bad_requests_are_refused)
{
	uint32_t request[3] = { htole32(READ), htole32(7) };

	EXPECT_EQ(BAD_REQUEST, ask(&self->a, READ, BLOCKS));
	EXPECT_EQ(BAD_REQUEST, ask(&self->a, WRITE, UINT32_MAX));
	EXPECT_EQ(BAD_REQUEST, ask(&self->a, 0, 7));
	EXPECT_EQ(BAD_REQUEST, ask(&self->a, DONE + 1, 7));
	EXPECT_EQ(BAD_REQUEST, exchange(&self->a, request, 0));
	EXPECT_EQ(BAD_REQUEST, exchange(&self->a, request, 7));
	EXPECT_TRUE(reads(&self->a, 7, 7));

	/* The server hangs up on a message that is too long. */
	EXPECT_GT(0, exchange(&self->a, request, sizeof(request)));
	EXPECT_EQ(-ENOTCONN, ask(&self->a, READ, 7));
	EXPECT_TRUE(reads(&self->b, 7, 7));
}

TEST_F(served, a_client_that_is_killed_leaves_nothing_behind)
{
	int descriptors = descriptors_of(self->server), status;
	struct held before = held_now();
	pid_t child = fork_or_die();

	if (!child) {
		struct client client = client_open();

		if (borrows(&client, WRITE, 7))
			raise(SIGSTOP);
		_exit(1);
	}
	ASSERT_EQ(child, waitpid(child, &status, WUNTRACED));
	ASSERT_TRUE(WIFSTOPPED(status));
	EXPECT_EQ(BUSY, ask(&self->a, READ, 7));
	EXPECT_EQ(descriptors + 1, descriptors_of(self->server));

	kill(child, SIGKILL);
	waitpid(child, NULL, 0);
	EXPECT_TRUE(eventually(descriptors_of(self->server) == descriptors));
	EXPECT_TRUE(held_returns_to(&before));
	EXPECT_TRUE(reads(&self->a, 7, 7));
}

TEST_F(served, at_a_limit_a_new_client_waits_until_another_leaves)
{
	struct rlimit old, none;
	pid_t child;

	ASSERT_EQ(0, prlimit(self->server, RLIMIT_NOFILE, NULL, &old));
	none = (struct rlimit){ .rlim_max = old.rlim_max };
	ASSERT_EQ(0, prlimit(self->server, RLIMIT_NOFILE, &none, NULL));
	child = fork_or_die();
	if (!child) {
		struct client client = client_open();

		_exit(!reads(&client, 8, 8));
	}
	ASSERT_TRUE(eventually(waiting_for(self->server) == 1));
	EXPECT_TRUE(reads(&self->a, 7, 7));

	/* A server that spun on its listener would now accept. */
	ASSERT_EQ(0, prlimit(self->server, RLIMIT_NOFILE, &old, NULL));
	EXPECT_TRUE(reads(&self->a, 7, 7));
	EXPECT_EQ(1u, waiting_for(self->server));

	rdmareg_conn_close(self->b.conn);
	EXPECT_TRUE(child_succeeded(child));
}

TEST(keys_end_at_their_deadline_and_their_blocks_pass_on)
{
	pid_t server = start_server(SHORT_MS);
	struct client busy = client_open(), stalled = client_open();
	struct client next = client_open();
	int ret;

	ASSERT_EQ(OK, ask(&stalled, WRITE, 8));
	ASSERT_EQ(OK, ask(&busy, WRITE, 7));

	/* The kernel ends the key with no help from the server. */
	kill(server, SIGSTOP);
	ASSERT_EQ(server, waitpid(server, NULL, WUNTRACED));
	ASSERT_OK(push(&busy, BLOCK_BYTES, 1));
	ASSERT_TRUE(eventually((ret = push(&busy, BLOCK_BYTES, 1))));
	EXPECT_EQ(-EACCES, ret);
	kill(server, SIGCONT);
	EXPECT_TRUE(reads(&next, 7, 1));

	/* The stalled client is still connected, and has not said DONE. */
	ASSERT_TRUE(writes(&next, 8, 2));
	EXPECT_FAILS(push(&stalled, BLOCK_BYTES, 3), EACCES, REMOTE_ACCESS);
	EXPECT_TRUE(reads(&next, 8, 2));
	EXPECT_TRUE(stop_server(server));
}

TEST_HARNESS_MAIN
