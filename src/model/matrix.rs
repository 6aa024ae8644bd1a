//! The weights of one `MatMulNBits`, as a model folder stores them.

use bytes::Bytes;

use super::onnx::{Graph, Node, UINT8};

pub(super) const BIAS_INPUT: usize = 5;

/// A row for each output, in blocks that each have a scale.
pub(super) struct Matrix {
    pub rows: usize,
    pub columns: usize,
    bits: usize,
    levels: Bytes,
    scales: Vec<f32>,
}

impl Matrix {
    pub fn of(node: &Node, graph: &Graph) -> Option<Self> {
        let name = node.inputs.get(1).filter(|_| node.inputs.len() == BIAS_INPUT + 1 && node.outputs.len() == 1)?;
        let levels = graph.constant(name).filter(|tensor| tensor.kind == UINT8)?.data.clone();
        let scales = graph.constant(&node.inputs[2])?.floats()?;
        let (rows, columns, bits) = (node.integer("N")?, node.integer("K")?, node.integer("bits")?);
        let count = rows.checked_mul(columns).filter(|count| *count > 0)?;
        let block = node.integer("block_size").filter(|size| size % 16 == 0)?;
        let whole =
            matches!(bits, 4 | 8) && levels.len() * 8 / bits == count && scales.len().checked_mul(block) == Some(count);
        whole.then_some(Self { rows, columns, bits, levels, scales })
    }

    pub fn weights(&self) -> Vec<f32> {
        let mut weights = vec![0.0; self.rows * self.columns];
        let blocks = self.levels.chunks_exact(self.levels.len() / self.scales.len()).zip(&self.scales);
        for (block, (levels, scale)) in
            weights.chunks_exact_mut(self.rows * self.columns / self.scales.len()).zip(blocks)
        {
            if self.bits == 8 {
                block.iter_mut().zip(levels).for_each(|(weight, level)| *weight = (f32::from(*level) - 128.0) * scale);
            } else {
                for (pair, byte) in block.as_chunks_mut().0.iter_mut().zip(levels) {
                    *pair = [byte & 15, byte >> 4].map(|level| (f32::from(level) - 8.0) * scale);
                }
            }
        }
        weights
    }
}
