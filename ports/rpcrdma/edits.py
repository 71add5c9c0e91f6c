# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Make the NFS/RDMA client take its MRs from a pool. The server is not changed."""

from edit import Tree, Unsupported

DIRECTORY = 'net/sunrpc/xprtrdma'
FILES = ['*.c', '*.h', 'Makefile']


def check_source(tree: Tree) -> None:
    """Rely on the lock that keeps an aborted RPC apart from a disconnection."""
    if not tree['xprt_rdma.h'].struct('rpcrdma_xprt').has('rx_unmap_rwsem'):
        raise Unsupported('this xprtrdma has no rx_unmap_rwsem; use a newer point release')


def add_members(tree: Tree) -> None:
    """Give each connection a domain and a pool, and each request an I/O."""
    header = tree['xprt_rdma.h']
    header.prepend('#include "port.h"')
    header.struct('rpcrdma_ep').insert_after(
        're_pd', 'struct rdmareg_domain *re_domain;\n\tstruct rpcrdma_pool *re_pool;')
    header.struct('rpcrdma_req').replace('rl_registered', 'struct rpcrdma_keys rl_keys;')
    tree['verbs.c'].function('rpcrdma_req_create').replace(
        'rl_registered', 'rpcrdma_keys_init(&req->rl_keys);')


def register_client(tree: Tree) -> None:
    """Register with rdmareg when the module is loaded."""
    module = tree['module.c'].whole()
    module.substitute('xprt_rdma_init', 'rpcrdma_port_init')
    module.substitute('xprt_rdma_cleanup', 'rpcrdma_port_exit')


def use_domain(tree: Tree) -> None:
    """Take the connection's PD from a domain."""
    verbs = tree['verbs.c']
    verbs.function('rpcrdma_ep_create').substitute(
        r'ib_alloc_pd\([^;]*\)', 'rpcrdma_domain_create(ep)')
    verbs.function('rpcrdma_ep_destroy').replace(
        'ib_dealloc_pd', 'rdmareg_domain_put(ep->re_domain);')


def open_and_close_pool(tree: Tree) -> None:
    """Create the pool with the connection, and fence it once the QP is drained."""
    verbs = tree['verbs.c']
    connect = verbs.function('rpcrdma_xprt_connect')
    connect.remove('rpcrdma_mrs_create')
    connect.substitute('frwr_wp_create', 'rpcrdma_pool_open')
    disconnect = verbs.function('rpcrdma_xprt_disconnect')
    disconnect.insert_after('rpcrdma_xprt_drain', 'rpcrdma_pool_close(r_xprt);')
    disconnect.remove('rpcrdma_mrs_destroy')
    tree['transport.c'].function('xprt_rdma_connect_worker').substitute(
        'rpcrdma_xprt_connect', 'rpcrdma_connect_noio')


def map_chunks(tree: Tree) -> None:
    """Map each chunk in one call, and encode a segment for each of its keys."""
    source = tree['rpc_rdma.c']
    for name, buffer, whole in (
            ('rpcrdma_encode_read_list', 'rq_snd_buf', 'rtype == rpcrdma_areadch'),
            ('rpcrdma_encode_write_list', 'rq_rcv_buf', 'false'),
            ('rpcrdma_encode_reply_chunk', 'rq_rcv_buf', 'true')):
        encode = source.function(name)
        encode.substitute(r'rpcrdma_convert_iovs\([^;]*\)',
                          f'rpcrdma_chunk_map(r_xprt, req, &rqst->{buffer}, {whole})')
        encode.replace('rpcrdma_mr_prepare', 'mr = rpcrdma_chunk_next(r_xprt);')
        # What is left of the cursor: its declaration, its start and its error check.
        encode.remove('seg', count=3)

    marshal = source.function('rpcrdma_marshal_req')
    marshal.replace('frwr_reset', 'WARN_ON_ONCE(!rpcrdma_keys_release(&req->rl_keys));')


def retransmit_on_new_connection(tree: Tree) -> None:
    """Disconnect before, not after, a call that is in flight is marshalled again."""
    tree['rpc_rdma.c'].function('rpcrdma_marshal_req').insert_before(
        'rpcrdma_set_xdrlen',
        'if (rpcrdma_keys_stage(&req->rl_keys) != RPCRDMA_IDLE)\n\t\treturn -ENOTCONN;')


def post_keys(tree: Tree) -> None:
    """Post the registrations with the call, and count them towards a signalled Send."""
    send = tree['frwr_ops.c'].function('frwr_send')
    send.replace('rl_registered', 'num_wrs += req->rl_keys.count;')
    send.remove('rpcrdma_mr')
    send.substitute(r'ib_post_send\(([^;]*),\s*NULL\)', r'rpcrdma_keys_post(&req->rl_keys, \1)')


def finish_on_reply(tree: Tree) -> None:
    """Accept one reply for each call, and complete the RPC when its keys are dead."""
    source = tree['rpc_rdma.c']
    handler = source.function('rpcrdma_reply_handler')
    handler.insert_after(
        'rpcr_to_rdmar', 'if (!rpcrdma_keys_accept_reply(rep, rqst))\n\t\tgoto out_post;')
    handler.remove('IB_WC_WITH_INVALIDATE')
    handler.replace('rl_registered', 'rpcrdma_keys_finish(r_xprt, req);')
    complete = source.function('rpcrdma_complete_rqst')
    if complete.has('rl_registered'):
        complete.remove('rl_registered')


def abort_on_release(tree: Tree) -> None:
    """End the keys of a task that gives up without a reply."""
    tree['transport.c'].function('xprt_rdma_free').replace(
        'rl_registered',
        'if (rpcrdma_keys_stage(&req->rl_keys) != RPCRDMA_IDLE)\n'
        '\t\trpcrdma_keys_abort(rpcx_to_rdmax(rqst->rq_xprt), req);')


def remove_own_mrs(tree: Tree) -> None:
    """Remove the driver's own MRs, so that new code that uses them does not compile."""
    unused = {
        'frwr_ops.c': '''frwr_cid_init frwr_mr_unmap frwr_mr_release frwr_mr_put frwr_reset
            frwr_mr_init frwr_map frwr_wc_fastreg frwr_reminv frwr_mr_done frwr_wc_localinv
            frwr_wc_localinv_wake frwr_unmap_sync frwr_wc_localinv_done frwr_unmap_async
            frwr_wp_create''',
        'rpc_rdma.c': 'rpcrdma_convert_kvec rpcrdma_convert_iovs rpcrdma_mr_prepare',
        'verbs.c': '''rpcrdma_mrs_create rpcrdma_mr_refresh_worker rpcrdma_mrs_refresh
            rpcrdma_mrs_destroy rpcrdma_mr_get''',
    }
    for file, names in unused.items():
        for name in names.split():
            tree[file].function(name).delete()

    verbs = tree['verbs.c']
    verbs.whole().remove('rpcrdma_mrs_create|rpcrdma_mrs_destroy', count=2)
    verbs.function('rpcrdma_req_create').remove('rl_free_mrs|rl_linv_done', count=2)
    verbs.function('rpcrdma_buffer_create').remove('rb_mrs|rb_all_mrs|rb_refresh_worker', count=3)
    for name in 'rpcrdma_req_reset', 'rpcrdma_req_destroy':
        verbs.function(name).remove('rpcrdma_mr|rpcrdma_mr_pop', count=2)

    # struct rpcrdma_mr stays, because the kernel's tracepoints name its members.
    header = tree['xprt_rdma.h']
    header.struct('rpcrdma_ep').remove('re_write_pad')
    header.struct('rpcrdma_req').remove('rl_free_mrs|rl_segments|rl_linv_done', count=3)
    header.struct('rpcrdma_buffer').remove('rb_mrs|rb_all_mrs|rb_refresh_worker', count=3)


CHANGES = [
    check_source,
    add_members,
    register_client,
    use_domain,
    open_and_close_pool,
    map_chunks,
    retransmit_on_new_connection,
    post_keys,
    finish_on_reply,
    abort_on_release,
    remove_own_mrs,
]
