//! Weighted check digits of serial numbers, in a base that comes from the command line:
//! `check_digits BASE DIGITS MODULUS SCALE`.

struct Scheme {
    base: u32,
    digits: u32,
    modulus: u32,
}

impl Scheme {
    fn check_digit(&self, mut serial: u32) -> u32 {
        let mut sum = 0;
        for position in 0..self.digits {
            sum += serial % self.base * (position + 2);
            serial /= self.base;
        }
        sum % self.modulus
    }
}

fn main() {
    let numbers: Vec<u32> = std::env::args().skip(1).map(|text| text.parse().expect("a number")).collect();
    let [base, digits, modulus, scale] = numbers[..] else { panic!("usage: check_digits BASE DIGITS MODULUS SCALE") };
    let scheme = Scheme { base, digits, modulus };
    let mut total = 0u64;
    for round in 0..scale * 50 {
        let serials = (0..10_000u32).map(|index| (index + round).wrapping_mul(2_654_435_761));
        total += serials.map(|serial| u64::from(scheme.check_digit(serial))).sum::<u64>();
    }
    println!("{total}");
}
