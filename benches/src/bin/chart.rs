//! Draws the benchmark's table, from stdin, as an SVG on stdout: each group's ratios to rayon.

use std::io;

/// Pixels.
const LEFT: f64 = 190.0;
const WIDTH: f64 = 560.0;
const TOP: f64 = 56.0;
const ROW: f64 = 20.0;
/// The ratios at the two ends of the axis.
const RANGE: (f64, f64) = (0.2, 500.0);

fn x_of(ratio: f64) -> f64 {
    LEFT + WIDTH * (ratio.clamp(RANGE.0, RANGE.1) / RANGE.0).ln() / (RANGE.1 / RANGE.0).ln()
}

fn main() -> io::Result<()> {
    let mut groups: Vec<(String, Vec<f64>)> = Vec::new();
    for line in io::read_to_string(io::stdin())?.lines() {
        let cells: Vec<&str> = line.split('|').map(str::trim).collect();
        let ["", group, _, _, _, _, _, ratio, _, _, ""] = cells[..] else { continue };
        let Some(Ok(ratio)) = ratio.strip_suffix('x').map(str::parse) else { continue };
        let group = group.replace('&', "&amp;").replace('<', "&lt;");
        match groups.iter_mut().find(|known| known.0 == group) {
            Some(known) => known.1.push(ratio),
            None => groups.push((group, vec![ratio])),
        }
    }
    if groups.is_empty() {
        return Err(io::Error::other("stdin holds no row of the benchmark's table"));
    }

    let bottom = TOP + ROW * groups.len() as f64;
    let (width, height) = (LEFT + WIDTH + 20.0, bottom + 28.0);
    println!(
        r#"<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" font-family="sans-serif" font-size="12">"#
    );
    println!(r#"<rect width="100%" height="100%" fill="white"/>"#);
    println!(
        r#"<text x="12" y="22" font-size="14" font-weight="bold">Speed relative to rayon, one dot for each workload</text>"#
    );
    println!(r#"<text x="12" y="40">Blue: faster. Grey: within 5%. Red: slower.</text>"#);
    for tick in [0.25, 0.5, 1.0, 2.0, 5.0, 10.0, 30.0, 100.0, 300.0] {
        let (x, colour) = (x_of(tick), if tick == 1.0 { "black" } else { "gainsboro" });
        println!(r#"<path d="M{x:.1} {TOP}V{bottom}" stroke="{colour}"/>"#);
        println!(r#"<text x="{x:.1}" y="{}" text-anchor="middle">{tick}x</text>"#, bottom + 16.0);
    }
    for (row, (group, ratios)) in groups.iter().enumerate() {
        let y = TOP + ROW * (row as f64 + 0.5);
        println!(r#"<text x="{}" y="{}" text-anchor="end">{group}</text>"#, LEFT - 10.0, y + 4.0);
        for &ratio in ratios {
            let colour = match ratio {
                ..0.95 => "crimson",
                ..=1.05 => "grey",
                _ => "royalblue",
            };
            println!(
                r#"<circle cx="{:.1}" cy="{y}" r="4.5" fill="{colour}" opacity="0.7"/>"#,
                x_of(ratio)
            );
        }
    }
    println!("</svg>");
    Ok(())
}
