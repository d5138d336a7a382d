//! The nodes of graphs.

use super::append_digit;
use super::capture::{THREAD_LOCAL, capture, replay};
use crate::cuda::*;
use crate::rig::{Buffer, Kernel, enter, get, new_stream, ok};

fn nodes(graph: Handle) -> Vec<Handle> {
    let mut count = get(|count| cuGraphGetNodes(graph, std::ptr::null_mut(), count));
    let mut nodes = vec![0; count];
    ok(cuGraphGetNodes(graph, nodes.as_mut_ptr(), &mut count));
    nodes
}

fn node_type(node: Handle) -> u32 {
    get(|node_type| cuGraphNodeGetType(node, node_type))
}

#[test]
fn nodes_tell_what_they_are() {
    let (kernel, stream) = (append_digit(), new_stream());
    let pinned = get(|address| cuMemHostAlloc(address, 4, 0));
    let graph = capture(stream, || {
        let scratch = get(|address| cuMemAllocAsync(address, 4, stream));
        ok(cuMemsetD32Async(scratch, 4, 1, stream));
        ok(kernel.launch([1, 1], scratch, 2, stream));
        ok(cuMemcpyDtoHAsync_v2(pinned, scratch, 4, stream));
        ok(cuMemFreeAsync(scratch, stream));
    });
    let mut nodes = nodes(graph.unwrap());
    nodes.sort_by_key(|&node| node_type(node));
    assert_eq!(Vec::from_iter(nodes.iter().map(|&node| node_type(node))), [0, 1, 2, 10, 11]);
    let copy = get(|params| cuGraphMemcpyNodeGetParams(nodes[1], params));
    let [source_type, target_type, width] = [4, 15, 22].map(|field| copy[field] as u32);
    assert_eq!([source_type, target_type, width], [2, 1, 4]);

    replay(graph.unwrap(), stream, 2);
    ok(cuStreamSynchronize(stream));
    assert_eq!(peek(pinned), 42);
}

#[test]
fn a_child_graph_is_a_copy() {
    let (kernel, buffer) = (append_digit(), Buffer::zeros(1));
    let child =
        capture(buffer.stream, || ok(kernel.launch([1, 1], buffer.address, 7, buffer.stream)))
            .unwrap();
    let parent = get(|graph| cuGraphCreate(graph, 0));
    let node = get(|node| cuGraphAddChildGraphNode(node, parent, 0, 0, child));
    ok(cuGraphDestroy(child));
    assert_eq!(node_type(node), 4);
    assert_eq!(nodes(get(|graph| cuGraphChildGraphNodeGetGraph(node, graph))).len(), 1);
    replay(parent, buffer.stream, 2);
    assert_eq!(buffer.first(), 77);
}

/// The graph that a stream is capturing, and the address and length of its last nodes.
fn frontier(stream: Handle) -> (Handle, usize, usize) {
    let (mut graph, mut after, mut count) = (0, 0, 0);
    ok(cuStreamGetCaptureInfo_v3(
        stream, &mut 0, &mut 0, &mut graph, &mut after, &mut 0, &mut count,
    ));
    (graph, after, count)
}

/// Records an IF node, and gives its body.
fn record_if(stream: Handle, condition: u64, context: Handle) -> Handle {
    let (graph, after, count) = frontier(stream);
    let mut params = ConditionalParams {
        node_type: 13,
        condition,
        body_count: 1,
        context,
        ..Default::default()
    };
    let node = get(|node| cuGraphAddNode_v2(node, graph, after, 0, count, &mut params));
    ok(cuStreamUpdateCaptureDependencies_v2(stream, &node, 0, 1, 1));
    *params.bodies.unwrap()
}

#[test]
fn a_conditional_body_runs_if_a_kernel_or_the_default_says_so() {
    let set_condition = Kernel::new(
        ".extern .func cudaGraphSetConditional(.param .b64 handle, .param .b32 state);",
        "{
            .param .b64 handle;
            .param .b32 state;
            ld.param.u64 %rd0, [data];
            st.param.b64 [handle], %rd0;
            st.param.b32 [state], %value;
            call.uni cudaGraphSetConditional, (handle, state);
        }",
    );
    let (context, kernel, side) = (enter(), append_digit(), new_stream());
    for (default, set, expected) in
        [(0, None, 22), (1, None, 1212), (0, Some(5), 1212), (1, Some(0), 22)]
    {
        let buffer = Buffer::zeros(1);
        let stream = buffer.stream;
        let graph = capture(stream, || {
            let graph = frontier(stream).0;
            let condition =
                get(|handle| cuGraphConditionalHandleCreate(handle, graph, context, default, 1));
            if let Some(value) = set {
                ok(set_condition.launch([1, 1], condition, value, stream));
            }
            let body = record_if(stream, condition, context);
            ok(cuStreamBeginCaptureToGraph(side, body, 0, 0, 0, THREAD_LOCAL));
            ok(kernel.launch([1, 1], buffer.address, 1, side));
            assert_eq!(get(|ended| cuStreamEndCapture(side, ended)), body);
            ok(kernel.launch([1, 1], buffer.address, 2, stream));
        });
        replay(graph.unwrap(), stream, 2);
        assert_eq!(buffer.first(), expected);
    }
}
