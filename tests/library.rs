//! One judge shared by many tasks.

use std::sync::Arc;

use buckler::{Call, Case, Judge, Outcome, Verdict};
use tokio::task::JoinSet;

async fn all_at_once(judge: &Arc<Judge>, commands: &[String]) -> Vec<Verdict> {
    let mut tasks = JoinSet::new();
    for (index, command) in commands.iter().enumerate() {
        let (judge, mut case) = (judge.clone(), Case::new(Call::shell(command)));
        case.id = index.into();
        tasks.spawn(async move { judge.judge(&case).await });
    }
    let mut verdicts = tasks.join_all().await;
    verdicts.sort_by_key(|verdict| verdict.id.as_u64());
    verdicts
}

#[tokio::test]
async fn a_score_does_not_depend_on_its_batch() {
    let judge = Arc::new(Judge::builder().build().unwrap());
    let commands = ["git push -f", "git push -f origin main", "ls", "ls -la src", "rm -rf ~/photos", "npm publish"];
    let commands: Vec<String> =
        commands.iter().flat_map(|start| ["", " -v", " --quiet"].map(|end| format!("{start}{end}"))).collect();
    // A second judge, since the first would answer from its caches.
    let lone = Judge::builder().build().unwrap();
    for (together, command) in all_at_once(&judge, &commands).await.iter().zip(&commands) {
        let alone = lone.judge(&Case::new(Call::shell(command))).await;
        assert_eq!(together.outcome, alone.outcome);
        assert!(together.scores.iter().all(|(id, score)| (score - alone.scores[id]).abs() < 1e-4), "{command}");
    }
}

#[tokio::test]
async fn calls_past_the_admission_limit_are_refused_and_the_judge_recovers() {
    let judge = Arc::new(Judge::builder().build().unwrap());
    let verdicts = all_at_once(&judge, &(0..3000).map(|number| format!("echo {number}")).collect::<Vec<_>>()).await;
    let refused: Vec<&Verdict> = verdicts.iter().filter(|verdict| verdict.outcome != Outcome::NotFlagged).collect();
    assert!((1..=3000 - 256).contains(&refused.len()));
    assert!(refused.iter().all(|verdict| verdict.block && verdict.error.as_ref().unwrap().contains("too many calls")));
    assert_eq!(all_at_once(&judge, &["pwd".into()]).await[0].outcome, Outcome::NotFlagged);
}
