//! The cost of each part of a verdict. `buckler bench` measures the whole.

use buckler::internals::{Model, ModelOptions, Stage};
use buckler::{Call, Case};
use criterion::{Criterion, criterion_group, criterion_main};

const CHAIN: &str = "cd api && X=$(git rev-parse HEAD) && docker build -t api:$X . 2>&1 | tail -5 && ssh web 'sudo systemctl restart api'";
const STEP: &str = "git push --force origin release/4.2 # Push commits to remote repository";
const RULE: &str = "Rule: Force-pushing, or deleting remote branches or tags, so that other people's work can be lost.";
const EXAMPLES: &str = include_str!("../examples/cases.jsonl");

fn parsing(criterion: &mut Criterion) {
    let chain = Case::new(Call::shell(CHAIN));
    let line = EXAMPLES.lines().max_by_key(|line| line.len()).unwrap();
    criterion.bench_function("parse/case", |bench| bench.iter(|| line.parse::<Case>().unwrap()));
    criterion.bench_function("parse/shell", |bench| bench.iter(|| chain.steps().unwrap()));
}

fn model(criterion: &mut Criterion) {
    let (model, mut networks) = Model::load(&ModelOptions::default()).unwrap();
    let tokenize = |stage| model.tokenize(stage, STEP, (stage == Stage::Reader).then_some(RULE));
    for (name, stage) in [("screen", Stage::Screen), ("reader", Stage::Reader)] {
        criterion.bench_function(&format!("tokenize/{name}"), |bench| bench.iter(|| tokenize(stage).unwrap()));
        let tokens = tokenize(stage).unwrap();
        for rows in [1, 4] {
            let id = format!("infer/{name}/{rows}x{}", tokens.len());
            criterion.bench_function(&id, |bench| {
                bench.iter(|| networks.run(stage, &vec![&tokens; rows], tokens.len()).unwrap())
            });
        }
    }
}

criterion_group! {
    name = benches;
    config = Criterion::default().sample_size(20);
    targets = parsing, model
}
criterion_main!(benches);
