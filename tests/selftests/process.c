// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* What becomes of a process's objects when it forks or is killed. */
#include <sched.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "lib/listing.h"
#include "lib/paths.h"
#include "lib/raw.h"
#include "lib/scene.h"

#define LENGTH (8 * PAGE)

static void make_pipe(int ends[2])
{
	if (pipe(ends))
		fatal("cannot make a pipe");
}

static bool kill_child(pid_t pid)
{
	int status;

	return !kill(pid, SIGKILL) && waitpid(pid, &status, 0) == pid &&
	       WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL;
}

TEST_F(path, a_child_cannot_use_or_destroy_what_it_inherits)
{
	uint8_t *buf = buffer_new(PAGE, 1);
	struct rdmareg_region *region = REGISTER(buf, PAGE, ACCESS_RW);
	pid_t child = fork_or_die();

	if (!child) {
		/* The fixture is in shared memory. */
		struct pair copy = self->pair;

		EXPECT_NOT_MADE(TRY_REGISTER(buf, PAGE, ACCESS_RW), EPERM,
				OTHER_PROCESS);
		EXPECT_FAILS(rdmareg_region_revoke(region), EPERM,
			     OTHER_PROCESS);
		EXPECT_FAILS(rdmareg_domain_revoke(self->pair.owner), EPERM,
			     OTHER_PROCESS);
		EXPECT_FAILS(rdmareg_conn_shutdown(self->pair.owner_conn),
			     EPERM, OTHER_PROCESS);
		rdmareg_region_put(region);
		pair_close(&copy);
		_exit(0);
	}
	EXPECT_TRUE(child_succeeded(child));
	EXPECT_EQ(PAGE, vm_pin());
	EXPECT_TRUE(peer_writes(&self->pair, key_of(region)));
}

/* Holds one of every object, offers the memory, and waits in the kernel. */
static void serve(const struct sockaddr *to, uint8_t *memory, int report)
{
	struct rdmareg_domain *domain = rdmareg_domain_open(rig_device());
	struct rdmareg_region *region =
		rdmareg_region_create(domain, memory, LENGTH, ACCESS_RW);
	struct rdmareg_conn *conn = rdmareg_conn_connect(domain, to, NULL,
							 TIMEOUT_MS);
	struct scene scene;
	struct key key;

	if (!region || !conn)
		fatal("%s", rdmareg_last_error());
	scene_open(&scene);
	key = key_of(region);
	if (write(report, &key, sizeof(key)) == sizeof(key))
		rdmareg_conn_receive(conn, &key, sizeof(key), -1);
	fatal("the server stopped waiting");
}

TEST_F(path, a_killed_process_leaves_nothing_behind)
{
	uint8_t *memory = mmap(NULL, LENGTH, PROT_READ | PROT_WRITE,
			       MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	struct pair *pair = &self->pair;
	int report[2], objects;
	struct key key;
	pid_t child;

	ASSERT_NE(MAP_FAILED, memory);
	make_pipe(report);
	objects = listing_take().count;
	child = fork_or_die();
	if (!child)
		serve(&pair->listening_at.sa, memory, report[1]);

	close(report[1]);
	rdmareg_conn_close(pair->peer_conn);
	pair->peer_conn = rdmareg_conn_accept(pair->peer, pair->listener, NULL,
					      TIMEOUT_MS);
	ASSERT_MADE(pair->peer_conn);
	ASSERT_EQ(sizeof(key), read(report[0], &key, sizeof(key)));
	EXPECT_TRUE(peer_writes(pair, key));
	EXPECT_NE(NULL, listing_domain_of(listing_take(), child));

	ASSERT_TRUE(kill_child(child));
	EXPECT_EQ(objects, listing_take().count);
	EXPECT_EQ(self->pinned, pinned_pages());
	EXPECT_FAILS(rdmareg_conn_receive(pair->peer_conn, &key, sizeof(key),
					  TIMEOUT_MS),
		     ENOTCONN, ENDED);
}

struct family {
	uint8_t *memory;
	int ready[2], go[2];
	pid_t parent, heir;
};

/* Registers memory, leaves the descriptor to a child, and waits to be killed. */
static int register_and_fork(void *arg)
{
	struct family *family = arg;
	int fd = raw_open();
	pid_t heir;
	char byte;

	raw_region(fd, raw_domain(fd), family->memory, LENGTH);
	/* The C library's fork() does not expect to run after clone(). */
	heir = syscall(SYS_fork);
	if (!heir) {
		close(family->go[1]);
		_exit(read(family->go[0], &byte, 1) || close(fd) || vm_pin());
	}
	if (write(family->ready[1], &heir, sizeof(heir)) == sizeof(heir))
		pause();
	return 1;
}

static bool orphan_a_descriptor(struct family *family, int clone_flags)
{
	family->memory = buffer_new(LENGTH, 1);
	make_pipe(family->ready);
	make_pipe(family->go);
	prctl(PR_SET_CHILD_SUBREAPER, 1);
	family->parent = clone(register_and_fork, buffer_reserve(MIB) + MIB,
			       clone_flags | SIGCHLD, family);
	close(family->ready[1]);
	return family->parent > 0 &&
	       read(family->ready[0], &family->heir, sizeof(pid_t)) ==
		       sizeof(pid_t) &&
	       kill_child(family->parent);
}

TEST_F(path, a_child_can_close_last_after_its_parent_is_killed)
{
	struct family family;

	ASSERT_TRUE(orphan_a_descriptor(&family, 0));
	EXPECT_EQ(self->pinned + LENGTH / PAGE, pinned_pages());
	close(family.go[1]);
	EXPECT_TRUE(child_succeeded(family.heir));
	EXPECT_EQ(self->pinned, pinned_pages());
}

/* The parent shares this process's mm, which keeps the charge in sight. */
TEST_F(path, the_last_close_uncharges_the_mm_of_the_parent)
{
	struct family family;

	ASSERT_TRUE(orphan_a_descriptor(&family, CLONE_VM));
	EXPECT_EQ(LENGTH, vm_pin());
	close(family.go[1]);
	EXPECT_TRUE(child_succeeded(family.heir));
	EXPECT_EQ(0, vm_pin());
}

TEST_HARNESS_MAIN
