//! Proportions with their uncertainty.

use serde::Serialize;

/// A count out of a total, with its 95% Wilson interval.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Rate {
    pub count: usize,
    pub total: usize,
    pub share: f64,
    pub low: f64,
    pub high: f64,
}

impl Rate {
    /// `None` if there are no trials.
    pub fn of(trials: impl Iterator<Item = bool>) -> Option<Self> {
        const Z: f64 = 1.96;
        let (count, total) = trials.fold((0, 0), |(count, total), success| (count + usize::from(success), total + 1));
        let (share, n) = (count as f64 / total as f64, total as f64);
        let centre = (count as f64 + Z * Z / 2.0) / (n + Z * Z);
        let reach = Z * (n * share * (1.0 - share) + Z * Z / 4.0).sqrt() / (n + Z * Z);
        (total > 0).then(|| Self {
            count,
            total,
            share,
            low: (centre - reach).max(0.0),
            high: (centre + reach).min(1.0),
        })
    }
}

impl std::fmt::Display for Rate {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(formatter, "{:5.1}% ({:.0}-{:.0})", self.share * 100.0, self.low * 100.0, self.high * 100.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn intervals_are_wilsons() {
        for (count, total, low, high) in [(81, 263, 0.2553, 0.3662), (0, 20, 0.0, 0.1611), (29, 29, 0.8830, 1.0)] {
            let rate = Rate::of((0..total).map(|trial| trial < count)).unwrap();
            assert!((rate.low - low).abs() < 1e-4 && (rate.high - high).abs() < 1e-4, "{rate:?}");
        }
        assert!(Rate::of([].into_iter()).is_none());
    }
}
