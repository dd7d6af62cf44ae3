//! Axes, lines and cells, drawn by plotters. The colours are Okabe and Ito's, and lines differ by dash too.

use plotters::{coord::types::RangedCoordf64, prelude::*};

use super::{escaped, plain};
use crate::Rounded;

pub(super) const SIZE: (u32, u32) = (480, 340);
/// The page's style sheet gives these three other values in the dark.
const PAPER: RGBColor = WHITE;
const INK: RGBColor = RGBColor(0x22, 0x22, 0x22);
const GRID: RGBColor = RGBColor(0xdd, 0xdd, 0xdd);
pub(super) const BLUE: RGBColor = RGBColor(0x00, 0x72, 0xb2);
pub(super) const SKY: RGBColor = RGBColor(0x56, 0xb4, 0xe9);
pub(super) const ORANGE: RGBColor = RGBColor(0xe6, 0x9f, 0x00);
pub(super) const RED: RGBColor = RGBColor(0xd5, 0x5e, 0x00);
pub(super) const PLUM: RGBColor = RGBColor(0x88, 0x22, 0x55);
pub(super) const GREY: RGBColor = RGBColor(0x99, 0x99, 0x99);
/// The first and the last pixel of the horizontal axis.
pub(super) const ACROSS: (u32, u32) = (72, SIZE.0 - 20);

type Point = (f64, f64);

#[derive(Default)]
pub(super) struct Chart {
    pub title: String,
    /// Each axis's label and highest value. Both start at zero.
    pub axes: [(String, f64); 2],
    /// The first is solid, and the others are dashed.
    pub lines: Vec<(&'static str, RGBColor, Vec<Point>)>,
    /// Rectangles by two corners, under the name of their kind.
    pub cells: Vec<(&'static str, RGBAColor, [Point; 2])>,
    /// Vertical rules, and a point.
    pub marks: Vec<(&'static str, f64)>,
    pub here: Option<Point>,
}

type Drawn = Result<(), Box<dyn std::error::Error>>;
type Area<'a, 'b> = ChartContext<'a, SVGBackend<'b>, Cartesian2d<RangedCoordf64, RangedCoordf64>>;

fn font() -> TextStyle<'static> {
    ("sans-serif", 18).into_font().color(&INK)
}

impl Chart {
    pub fn svg(&self) -> Option<String> {
        let mut text = String::new();
        self.axes.iter().all(|(_, top)| (1e-12..1e18).contains(top)).then(|| self.draw(&mut text).ok())??;
        Some(format!("{}{}", opening(SIZE, &self.title), text.split_once('>')?.1))
    }

    fn draw(&self, text: &mut String) -> Drawn {
        let root = SVGBackend::with_string(text, SIZE).into_drawing_area();
        root.fill(&PAPER)?;
        let [(across, right), (up, top)] = &self.axes;
        let mut chart = ChartBuilder::on(&root)
            .margin_top(58)
            .margin_right(SIZE.0 - ACROSS.1)
            .x_label_area_size(46)
            .y_label_area_size(ACROSS.0)
            .build_cartesian_2d(0.0..*right, 0.0..*top)?;
        let number = |value: &f64| {
            if *value >= 1e4 { format!("{}k", Rounded::new(value / 1e3)) } else { Rounded::new(*value).to_string() }
        };
        chart
            .configure_mesh()
            .max_light_lines(0)
            .x_labels(7)
            .y_labels(6)
            .bold_line_style(GRID)
            .axis_style(INK)
            .label_style(font())
            .axis_desc_style(font())
            .x_label_formatter(&number)
            .y_label_formatter(&number)
            .x_desc(plain(across))
            .y_desc(plain(up))
            .draw()?;
        self.contents(&mut chart)?;
        let mut kinds: Vec<_> =
            self.lines.iter().filter(|line| !line.2.is_empty()).map(|line| (line.0, line.1.to_rgba())).collect();
        for (name, colour, _) in &self.cells {
            if kinds.iter().all(|kind| kind.0 != *name) {
                kinds.push((*name, *colour));
            }
        }
        // Above the plot, where it can hide nothing.
        let mut left = 12;
        for (name, colour) in kinds {
            root.draw(&Rectangle::new([(left, 9), (left + 14, 19)], colour.filled()))?;
            root.draw(&Text::new(name, (left + 19, 7), font()))?;
            left += 34 + 8 * name.len() as i32;
        }
        for (row, &(name, at)) in self.marks.iter().filter(|mark| mark.1 <= *right).enumerate() {
            let (x, y) = chart.backend_coord(&(at, *top));
            root.draw(&Text::new(name, (x - 4 * name.len() as i32, y - 17 - 14 * (row as i32 % 2)), font()))?;
        }
        Ok(root.present()?)
    }

    fn contents(&self, chart: &mut Area<'_, '_>) -> Drawn {
        let right = self.axes[0].1;
        let top = self.axes[1].1;
        chart.draw_series(self.cells.iter().map(|&(_, colour, corners)| Rectangle::new(corners, colour.filled())))?;
        for (index, (_, colour, points)) in self.lines.iter().enumerate() {
            match index {
                0 => chart.draw_series(LineSeries::new(points.clone(), colour.stroke_width(3)))?,
                _ => chart.draw_series(DashedLineSeries::new(points.clone(), 7, 4, colour.stroke_width(3)))?,
            };
        }
        for &(_, at) in self.marks.iter().filter(|mark| mark.1 <= right) {
            chart.draw_series(DashedLineSeries::new([(at, 0.0), (at, top)], 2, 4, INK.into()))?;
        }
        chart.draw_series(
            self.here.into_iter().flat_map(|at| [Circle::new(at, 8, PAPER.filled()), Circle::new(at, 6, INK.filled())]),
        )?;
        Ok(())
    }
}

/// With no fixed size, so that it fits a phone.
pub(super) fn opening((width, height): (u32, u32), title: &str) -> String {
    format!(
        r#"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" role="img"><title>{}</title>"#,
        escaped(title)
    )
}
