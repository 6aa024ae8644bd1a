//! A report for people.

use std::io::{self, Write};

use super::figures::{Figures, Spread};
use super::{Parity, Plain, Report};
use crate::terminal::{BOLD, DIM, inert};

pub fn print(out: &mut impl Write, report: &Report) -> io::Result<()> {
    let Report { model, device, url, hardware, .. } = report;
    let place = url.as_ref().map_or("in this process".into(), |url| format!("at {url}"));
    writeln!(out, "{} on {}, {place}", inert(model), inert(device))?;
    writeln!(out, "This machine: {}, {} cores, {}", hardware.cpu, hardware.cores, hardware.system)?;
    for run in &report.runs {
        writeln!(out, "\n{BOLD}{}{BOLD:#}", run.setting)?;
        writeln!(out, "{DIM}{:22} {:>7} {:>8} {:>8} {:>8} {:>8}{DIM:#}", "ms", "calls", "p50", "p90", "p99", "mean")?;
        row(out, "cold", run.cold.latency_ms.as_ref())?;
        for (group, spread) in &run.cold.group_latency_ms {
            row(out, &format!("  {}", inert(group)), Some(spread))?;
        }
        for (stage, spread) in &run.cold.stage_ms {
            row(out, &format!("  time: {stage}"), Some(spread))?;
        }
        row(out, "refused", run.cold.refusal_ms.as_ref())?;
        row(out, "cached", run.cached.latency_ms.as_ref())?;
        totals(out, "Cold", &run.cold)?;
        totals(out, "Cached", &run.cached)?;
        if let cached @ 1.. = run.cold.without_inference {
            writeln!(
                out,
                "Of the cold calls, {cached} had only steps that the judge had seen, and needed no inference."
            )?;
        }
        if run.repeated > 0 {
            writeln!(out, "The cases ran out, so {} of the cold calls were repeats.", run.repeated)?;
        }
    }
    if let Some(Plain { rules, latency_ms, times_slower }) = &report.plain {
        let Spread { count, mean, .. } = latency_ms;
        writeln!(
            out,
            "\nOne full pass for each of {rules} rules: mean {mean:.0} ms on {count} short calls, {times_slower:.1} times the first run's."
        )?;
    }
    if let Some(Parity { cases, same_outcome, largest_score_difference }) = &report.parity {
        writeln!(
            out,
            "\nAgainst the CPU: {same_outcome} of {cases} outcomes agree; scores differ by up to {largest_score_difference:.3}."
        )?;
    }
    Ok(())
}

fn row(out: &mut impl Write, name: &str, spread: Option<&Spread>) -> io::Result<()> {
    let Some(Spread { count, p50, p90, p99, mean, .. }) = spread else { return Ok(()) };
    writeln!(out, "{name:22} {count:7} {p50:8.1} {p90:8.1} {p99:8.1} {mean:8.1}")
}

fn totals(out: &mut impl Write, pass: &str, figures: &Figures) -> io::Result<()> {
    let Figures { judged_per_second, flagged, refused, failed, memory_mb, .. } = figures;
    write!(
        out,
        "{pass}: {judged_per_second:.1} judged a second; {flagged} flagged, {refused} refused, {failed} failed"
    )?;
    if let (Some(first), Some(last), Some(most)) = (memory_mb.first(), memory_mb.last(), memory_mb.iter().max()) {
        write!(out, "; memory {first} to {last} MB, at most {most}")?;
    }
    writeln!(out, ".")?;
    figures.first_failure.iter().try_for_each(|cause| writeln!(out, "  The first failure: {}", inert(cause)))
}
