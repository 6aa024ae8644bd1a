mod call; mod case; mod conversation; mod error; mod input; mod json; mod policy;
pub use {case::Case,input::TrainingInput};
