//! Each run's latencies as a curve: the share of calls answered within a time.

use anyhow::Result;
use plotters::prelude::*;

use super::Report;

const POINTS: usize = 400;
const LEAST_MS: f64 = 0.1;

/// An SVG image.
pub fn plot(report: &Report) -> Result<String> {
    let passes = report.runs.iter().enumerate().flat_map(|(index, run)| {
        [("cold", &run.cold, 1.0), ("cached", &run.cached, 0.35)].into_iter().filter_map(
            move |(pass, figures, opacity)| {
                let style = Palette99::pick(index).mix(opacity).stroke_width(2);
                Some((format!("{}, {pass}", run.setting), &figures.latency_ms.as_ref()?.sorted, style))
            },
        )
    });
    let passes: Vec<_> = passes.collect();
    let slowest = passes.iter().flat_map(|(_, times, _)| times.last().copied()).fold(10.0, f64::max);
    let mut svg = String::new();
    let area = SVGBackend::with_string(&mut svg, (820, 460)).into_drawing_area();
    area.fill(&WHITE)?;
    let mut chart = ChartBuilder::on(&area)
        .margin(16)
        .x_label_area_size(44)
        .y_label_area_size(52)
        .build_cartesian_2d((LEAST_MS..slowest * 4.0).log_scale(), 0.0..100.0)?;
    let (font, plain) = (("sans-serif", 15), |value: &f64| value.to_string());
    let mut mesh = chart.configure_mesh();
    mesh.x_desc("Milliseconds").y_desc("Judged calls answered, %").label_style(font).light_line_style(TRANSPARENT);
    mesh.x_label_formatter(&plain).y_label_formatter(&plain).draw()?;
    for (name, times, style) in passes {
        let ranks = (0..=POINTS).map(|point| point * (times.len() - 1) / POINTS);
        let curve = ranks.map(|rank| (times[rank].max(LEAST_MS), (rank + 1) as f64 * 100.0 / times.len() as f64));
        let legend = move |(x, y)| PathElement::new([(x, y), (x + 20, y)], style);
        chart.draw_series(LineSeries::new(curve, style))?.label(name).legend(legend);
    }
    let mut legend = chart.configure_series_labels();
    legend.position(SeriesLabelPosition::LowerRight).label_font(font).background_style(WHITE.mix(0.85)).draw()?;
    area.present()?;
    drop((chart, area));
    Ok(svg)
}
