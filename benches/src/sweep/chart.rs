//! Draws a sweep as an SVG, with a panel for each workload. Both axes are logarithmic, so perfect
//! scaling is a straight line.

use std::fmt::{self, Write};

use super::Curves;

const COLUMNS: usize = 3;
/// Pixels: a panel, the margins around its plot, and the heading above all panels.
const PANEL: (f64, f64) = (300.0, 220.0);
const LEFT: f64 = 52.0;
const RIGHT: f64 = 18.0;
const ABOVE: f64 = 30.0;
const BELOW: f64 = 28.0;
const HEADING: f64 = 72.0;
const COLOURS: [&str; 9] = [
    "royalblue",
    "crimson",
    "darkorange",
    "seagreen",
    "purple",
    "sienna",
    "teal",
    "olive",
    "deeppink",
];

pub(super) fn draw(all: &[Curves], counts: &[usize], cpus: usize) -> Result<String, fmt::Error> {
    let mut libraries: Vec<&str> = Vec::new();
    for (library, _) in all.iter().flat_map(|curves| &curves.libraries) {
        if !libraries.contains(&&**library) {
            libraries.push(library);
        }
    }
    let colour = |library: &str| {
        COLOURS[libraries.iter().position(|known| *known == library).unwrap_or(0) % COLOURS.len()]
    };
    let width = PANEL.0 * COLUMNS as f64;
    let height = HEADING + PANEL.1 * all.len().div_ceil(COLUMNS) as f64;
    let mut svg = String::new();
    writeln!(
        svg,
        r#"<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" font-family="sans-serif" font-size="12">
<rect width="100%" height="100%" fill="white"/>
<text x="12" y="22" font-size="14" font-weight="bold">Speed-up over serial code, by thread count</text>
<text x="12" y="40">The dashed line is perfect scaling on this machine's {cpus} CPUs.</text>"#
    )?;
    for (at, library) in libraries.iter().enumerate() {
        let (x, colour) = (12 + 96 * at, colour(library));
        writeln!(
            svg,
            r#"<text x="{x}" y="60" fill="{colour}" font-weight="bold">{library}</text>"#
        )?;
    }
    for (at, curves) in all.iter().enumerate() {
        let (x, y) = (PANEL.0 * (at % COLUMNS) as f64, HEADING + PANEL.1 * (at / COLUMNS) as f64);
        writeln!(svg, r#"<g transform="translate({x} {y})">"#)?;
        panel(&mut svg, curves, counts, cpus, &colour)?;
        writeln!(svg, "</g>")?;
    }
    writeln!(svg, "</svg>")?;
    Ok(svg)
}

fn panel(
    svg: &mut String,
    curves: &Curves,
    counts: &[usize],
    cpus: usize,
    colour: &dyn Fn(&str) -> &'static str,
) -> fmt::Result {
    let perfect: Vec<f64> = counts.iter().map(|&threads| threads.min(cpus) as f64).collect();
    let values = curves.libraries.iter().flat_map(|curve| &curve.1).chain(&perfect);
    let powers = values.map(|value| value.log2()).filter(|power| power.is_finite());
    let (low, high) = powers.fold((0, 1), |(low, high), power| {
        (low.min(power.floor() as i32), high.max(power.ceil() as i32))
    });
    let (right, bottom) = (PANEL.0 - RIGHT, PANEL.1 - BELOW);
    let [fewest, most] = [counts[0], counts[counts.len() - 1]].map(|count| (count as f64).log2());
    let x_of = |count: usize| {
        LEFT + (right - LEFT) * ((count as f64).log2() - fewest) / (most - fewest).max(1.0)
    };
    let y_of =
        |power: f64| bottom - (bottom - ABOVE) * (power - f64::from(low)) / f64::from(high - low);

    let name = curves.name.replace('&', "&amp;").replace('<', "&lt;");
    writeln!(svg, r#"<text x="{LEFT}" y="20" font-weight="bold">{name}</text>"#)?;
    for power in (low..=high).step_by((high - low) as usize / 8 + 1) {
        let (y, stroke) = (y_of(power.into()), if power == 0 { "grey" } else { "gainsboro" });
        let label =
            format!("{}{}", if power < 0 { "1/" } else { "" }, 1u64 << power.unsigned_abs());
        writeln!(svg, r#"<path d="M{LEFT} {y:.1}H{right}" stroke="{stroke}"/>"#)?;
        writeln!(
            svg,
            r#"<text x="{}" y="{:.1}" text-anchor="end">{label}</text>"#,
            LEFT - 8.0,
            y + 4.0
        )?;
    }
    for &count in counts {
        let (x, y) = (x_of(count), bottom + 18.0);
        writeln!(svg, r#"<text x="{x:.1}" y="{y}" text-anchor="middle">{count}</text>"#)?;
    }
    let points = |values: &[f64]| -> Vec<(f64, f64)> {
        counts.iter().zip(values).map(|(&count, value)| (x_of(count), y_of(value.log2()))).collect()
    };
    let line = |svg: &mut String, values: &[f64], style: &str| {
        let points: Vec<_> = points(values).iter().map(|(x, y)| format!("{x:.1},{y:.1}")).collect();
        writeln!(svg, r#"<polyline points="{}" fill="none" {style}/>"#, points.join(" "))
    };
    line(svg, &perfect, r#"stroke="black" stroke-dasharray="4 3""#)?;
    // leafcutter comes first, and is drawn on top.
    for (library, values) in curves.libraries.iter().rev() {
        let colour = colour(library);
        line(svg, values, &format!(r#"stroke="{colour}" stroke-width="2""#))?;
        for (x, y) in points(values) {
            writeln!(svg, r#"<circle cx="{x:.1}" cy="{y:.1}" r="3" fill="{colour}"/>"#)?;
        }
    }
    Ok(())
}
