//! As much of ONNX's protocol buffers as a model folder's graphs use. Parts that are only passed on stay bytes.

use bytes::Bytes;
use half::f16;
use prost::Message;

pub(super) const FLOAT: i32 = 1;
pub(super) const UINT8: i32 = 2;
const FLOAT16: i32 = 10;
const INTEGER_ATTRIBUTE: i32 = 2;

#[derive(Message)]
pub(super) struct File {
    #[prost(int64, tag = 1)]
    ir_version: i64,
    #[prost(message, required, tag = 7)]
    pub graph: Graph,
    #[prost(bytes = "bytes", repeated, tag = 8)]
    operator_sets: Vec<Bytes>,
}

#[derive(Message)]
pub(super) struct Graph {
    #[prost(message, repeated, tag = 1)]
    pub nodes: Vec<Node>,
    #[prost(string, tag = 2)]
    name: String,
    #[prost(message, repeated, tag = 5)]
    pub constants: Vec<Tensor>,
    #[prost(bytes = "bytes", repeated, tag = 11)]
    inputs: Vec<Bytes>,
    #[prost(bytes = "bytes", repeated, tag = 12)]
    outputs: Vec<Bytes>,
}

#[derive(Clone, Message)]
pub(super) struct Node {
    #[prost(string, repeated, tag = 1)]
    pub inputs: Vec<String>,
    #[prost(string, repeated, tag = 2)]
    pub outputs: Vec<String>,
    #[prost(string, tag = 4)]
    pub operator: String,
    #[prost(bytes = "bytes", repeated, tag = 5)]
    pub attributes: Vec<Bytes>,
    #[prost(string, tag = 7)]
    pub domain: String,
}

#[derive(Message)]
struct Integer {
    #[prost(string, tag = 1)]
    name: String,
    #[prost(int64, required, tag = 3)]
    value: i64,
    #[prost(int32, tag = 20)]
    kind: i32,
}

#[derive(Message)]
pub(super) struct Tensor {
    #[prost(int64, repeated, tag = 1)]
    pub shape: Vec<i64>,
    #[prost(int32, tag = 2)]
    pub kind: i32,
    #[prost(string, tag = 8)]
    pub name: String,
    #[prost(bytes = "bytes", required, tag = 9)]
    pub data: Bytes,
}

impl Graph {
    /// Looks through a `Cast`, since 16-bit constants are stored behind one.
    pub fn constant(&self, name: &str) -> Option<&Tensor> {
        let cast = self.nodes.iter().find(|node| node.operator == "Cast" && node.outputs == [name]);
        let name = cast.and_then(|cast| cast.inputs.first()).map_or(name, String::as_str);
        self.constants.iter().find(|constant| constant.name == name)
    }
}

impl Node {
    fn find(&self, name: &str) -> Option<(usize, Integer)> {
        let mut decoded = self.attributes.iter().map(|attribute| Integer::decode(&attribute[..]).ok()).enumerate();
        decoded.find_map(|(place, attribute)| Some((place, attribute.filter(|attribute| attribute.name == name)?)))
    }

    pub fn integer(&self, name: &str) -> Option<usize> {
        self.find(name)?.1.value.try_into().ok()
    }

    pub fn set_integer(&mut self, name: &str, value: usize) {
        let attribute = Integer { name: name.into(), value: value as i64, kind: INTEGER_ATTRIBUTE }.encode_to_vec();
        match self.find(name) {
            Some((place, _)) => self.attributes[place] = attribute.into(),
            None => self.attributes.push(attribute.into()),
        }
    }
}

impl Tensor {
    pub fn floats(&self) -> Option<Vec<f32>> {
        match self.kind {
            FLOAT => Some(self.data.as_chunks().0.iter().map(|bytes| f32::from_le_bytes(*bytes)).collect()),
            FLOAT16 => Some(self.data.as_chunks().0.iter().map(|bytes| f16::from_le_bytes(*bytes).to_f32()).collect()),
            _ => None,
        }
    }

    pub fn new(name: &str, kind: i32, shape: &[usize], data: Vec<u8>) -> Self {
        Self { shape: shape.iter().map(|size| *size as i64).collect(), kind, name: name.into(), data: data.into() }
    }
}
