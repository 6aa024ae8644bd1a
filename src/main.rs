use std::io::{BufRead,Write};
fn main(){ let a:Vec<String>=std::env::args().collect(); let t=buckler::TrainingInput::new(&std::fs::read_to_string(&a[2]).unwrap());
let mut o=std::io::BufWriter::new(std::io::stdout());
for l in std::io::stdin().lock().lines(){ let v=l.unwrap().parse().and_then(|c|t.render(&c)).unwrap_or_else(|e|serde_json::json!({"error":e.to_string()})); writeln!(o,"{v}").unwrap(); } }
