//! Fits a stored graph to a device. Weights are stored to be small, which is not how any device runs them best.

use std::collections::HashSet;

use bytes::Bytes;
use ndarray::{Array1, Array2};
use prost::Message;
use rayon::prelude::*;

use super::matrix::{BIAS_INPUT, Matrix};
use super::onnx::{FLOAT, File, Graph, Node, Tensor, UINT8};

/// ONNX Runtime multiplies 8-bit blocks of this size about half again as fast as 4-bit blocks of 32.
const FAST_BLOCK: usize = 128;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Form {
    /// 8-bit products, for a CPU.
    Blocks,
    /// Standard operators on 32-bit numbers. Not every accelerator has a kernel for `MatMulNBits`.
    Floats,
}

/// What takes a node's place.
type Fitted = (Vec<Node>, Vec<Tensor>);

pub(super) fn fit(stored: Bytes, form: Form) -> Result<Vec<u8>, String> {
    let mut file = File::decode(stored).map_err(|cause| cause.to_string())?;
    let graph = &mut file.graph;
    let fitted: Option<Vec<Fitted>> = graph.nodes.par_iter().map(|node| fit_node(node.clone(), graph, form)).collect();
    graph.nodes.clear();
    for (nodes, constants) in fitted.ok_or("a MatMulNBits is not as the pipeline writes it")? {
        graph.nodes.extend(nodes);
        graph.constants.extend(constants);
    }
    let inputs = |nodes: &[Node]| nodes.iter().flat_map(|node| node.inputs.clone()).collect::<HashSet<_>>();
    let used = inputs(&graph.nodes);
    graph.nodes.retain(|node| node.operator != "Cast" || node.outputs.iter().any(|output| used.contains(output)));
    let used = inputs(&graph.nodes);
    graph.constants.retain(|constant| used.contains(&constant.name));
    Ok(file.encode_to_vec())
}

fn fit_node(node: Node, graph: &Graph, form: Form) -> Option<Fitted> {
    if node.operator != "MatMulNBits" {
        return Some((vec![node], Vec::new()));
    }
    let matrix = Matrix::of(&node, graph).filter(|matrix| matrix.columns % FAST_BLOCK == 0)?;
    match (graph.constant(&node.inputs[0]), form) {
        (Some(input), _) => work_out(&node, &matrix, input, graph.constant(&node.inputs[BIAS_INPUT])?),
        (None, Form::Floats) => Some(unround(node, &matrix)),
        (None, Form::Blocks) if node.integer("bits") == Some(4) => Some(widen(node, &matrix)),
        (None, Form::Blocks) => Some((vec![node], Vec::new())),
    }
}

/// The runtime works out standard operators on constants as it loads, but never `MatMulNBits`.
fn work_out(node: &Node, matrix: &Matrix, input: &Tensor, bias: &Tensor) -> Option<Fitted> {
    let input = input.floats()?;
    let input = Array2::from_shape_vec((input.len() / matrix.columns, matrix.columns), input).ok()?;
    let weights = Array2::from_shape_vec((matrix.rows, matrix.columns), matrix.weights()).ok()?;
    let product = input.dot(&weights.t()) + Array1::from(bias.floats().filter(|bias| bias.len() == matrix.rows)?);
    let bytes = product.iter().flat_map(|number| number.to_le_bytes()).collect();
    Some((Vec::new(), vec![Tensor::new(&node.outputs[0], FLOAT, product.shape(), bytes)]))
}

fn widen(mut node: Node, matrix: &Matrix) -> Fitted {
    // Adding this leaves a small number, rounded and plus 128, in the lowest byte. Unlike `round`, it vectorizes.
    const ROUNDER: f32 = (1 << 23) as f32 + 128.0;
    let (mut levels, mut scales) = (Vec::with_capacity(matrix.rows * matrix.columns), Vec::new());
    for block in matrix.weights().as_chunks::<FAST_BLOCK>().0 {
        let peak = f32::from_bits(block.iter().map(|weight| weight.abs().to_bits()).max().unwrap_or(0));
        let inverse = if peak > 0.0 { 127.0 / peak } else { 0.0 };
        levels.extend(block.iter().map(|weight| (weight * inverse + ROUNDER).to_bits() as u8));
        scales.extend((peak / 127.0).to_le_bytes());
    }
    for (input, part) in [(1, "levels"), (2, "scales")] {
        node.inputs[input] = format!("{}.{part}", node.outputs[0]);
    }
    node.set_integer("bits", 8);
    node.set_integer("block_size", FAST_BLOCK);
    let shape = [matrix.rows, matrix.columns / FAST_BLOCK, FAST_BLOCK];
    let constants = vec![
        Tensor::new(&node.inputs[1], UINT8, &shape, levels),
        Tensor::new(&node.inputs[2], FLOAT, &shape[..2], scales),
    ];
    (vec![node], constants)
}

fn unround(node: Node, matrix: &Matrix) -> Fitted {
    let (weights, rows, columns) = (matrix.weights(), matrix.rows, matrix.columns);
    let transposed = (0..rows * columns).flat_map(|at| weights[at % rows * columns + at / rows].to_le_bytes());
    let [name, product] = ["weights", "product"].map(|part| format!("{}.{part}", node.outputs[0]));
    let standard = |operator: &str, inputs: [&String; 2], output: &String| Node {
        operator: operator.into(),
        inputs: inputs.map(String::clone).into(),
        outputs: vec![output.clone()],
        ..Node::default()
    };
    let nodes = vec![
        standard("MatMul", [&node.inputs[0], &name], &product),
        standard("Add", [&product, &node.inputs[BIAS_INPUT]], &node.outputs[0]),
    ];
    (nodes, vec![Tensor::new(&name, FLOAT, &[columns, rows], transposed.collect())])
}
