#!/usr/bin/python3 -B
# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""The edits of ports/edit.py, on a small driver. host-ports.sh runs this file."""

import random
import re
import sys
import unittest
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / 'ports'))
from edit import EditError, File

DRIVER = '''#include <a.h>
#include "b.h"

struct job { int key; long key_age; };

static int take(struct job *job);

/* take() is named here, and { is not closed. */
static int take(struct job *job)
{
	struct job spare = { .key = get_key(1) };

	log("get_key(); }");
	if (job->key)
		put_key(job->key);
	else
		reset(job);
	for (i = 0; i < limit(); i++) {
		step(i);
	}
out:
	return finish(job);
}

static const struct ops job_ops = { .take = take };
'''


def tokens(text):
    return re.findall(r'"[^"]*"|\w+|\S', re.sub(r'/\*.*?\*/', '', text, flags=re.S))


def reformatted(seed):
    """The driver as a later release might have it: other white space, more comments."""
    rng = random.Random(seed)
    head, body = DRIVER.split('{\n\tstruct job spare')
    body = re.sub(r'(?<=[(,]) ?(?=\w)|(?<=;)(?=\n\t)',
                  lambda _: rng.choice(['', '\n\t\t', ' /* put_key; } */ ']), body)
    return head + '{\n\tstruct job spare' + body


class Edits(unittest.TestCase):
    def check(self, edit, old, new):
        self.assertEqual(DRIVER.count(old), 1)
        for text in [DRIVER, *map(reformatted, range(20))]:
            file = File('driver.c', text)
            edit(file)
            self.assertEqual(tokens(file.text), tokens(DRIVER.replace(old, new)))

    def refuses(self, edit, message):
        file = File('driver.c', DRIVER)
        with self.assertRaisesRegex(EditError, message):
            edit(file)
        self.assertEqual(file.text, DRIVER)

    def test_comments_and_strings_do_not_match(self):
        self.check(lambda f: f.function('take').substitute('get_key', 'ours'),
                   'get_key(1)', 'ours(1)')

    def test_a_name_matches_only_whole(self):
        self.check(lambda f: f.struct('job').remove('key'), 'int key;', '')

    def test_the_body_of_an_if_stays_one_statement(self):
        self.check(lambda f: f.function('take').insert_after('put_key', 'ours();'),
                   'put_key(job->key);', '{ put_key(job->key); ours(); }')
        self.check(lambda f: f.function('take').remove('reset'), 'reset(job);', '{ }')

    def test_a_match_in_a_head_selects_the_whole_statement(self):
        self.check(lambda f: f.function('take').replace('limit', 'ours();'),
                   'for (i = 0; i < limit(); i++) {\n\t\tstep(i);\n\t}', 'ours();')
        self.check(lambda f: f.function('take').remove(r'if \(\s*job->key'),
                   'if (job->key)\n\t\tput_key(job->key);\n\telse\n\t\treset(job);', '')

    def test_an_initializer_belongs_to_its_declaration(self):
        self.check(lambda f: f.function('take').remove('get_key'),
                   'struct job spare = { .key = get_key(1) };', '')

    def test_a_label_stays_before_an_insertion(self):
        self.check(lambda f: f.function('take').insert_before('finish', 'ours();'),
                   'return finish', 'ours(); return finish')

    def test_a_definition_becomes_a_prototype(self):
        body = DRIVER[DRIVER.index('{\n\tstruct job spare'):DRIVER.index('\n\nstatic const')]
        self.check(lambda f: f.function('take').declare_only(), body, ';')

    def test_a_table_is_deleted_with_its_semicolon(self):
        self.check(lambda f: f.initializer('job_ops').delete(),
                   'static const struct ops job_ops = { .take = take };', '')

    def test_an_include_follows_the_others(self):
        self.check(lambda f: f.prepend('#include "c.h"'), '"b.h"', '"b.h" #include "c.h"')

    def test_a_missing_place_is_refused(self):
        self.refuses(lambda f: f.function('give').delete(), r'0 definitions of give\(\)')
        self.refuses(lambda f: f.function('take').remove('absent', None), '0 matches of "absent"')

    def test_an_ambiguous_place_is_refused(self):
        self.refuses(lambda f: f.function('take').substitute('job', 'x'), 'matches of "job", not 1')


unittest.main()
