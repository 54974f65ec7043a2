//! A variable's value, between its bytes and its text. All supported processors are little-endian.

use mpi_api::tool::Form;

#[derive(Clone, Copy)]
pub struct Layout {
    pub form: Form,
    /// Bytes in an element.
    pub size: usize,
    pub count: usize,
}

/// Up to the first zero.
pub fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes.split(|&byte| byte == 0).next().unwrap_or_default()).into_owned()
}

fn bytes_of(room: &[u64]) -> Vec<u8> {
    room.iter().flat_map(|word| word.to_le_bytes()).collect()
}

impl Layout {
    /// Zeros, aligned for any element and with a word to spare.
    pub fn room(self, least_bytes: usize) -> Vec<u64> {
        vec![0; (self.size * self.count).max(least_bytes) / 8 + 2]
    }

    /// A real number is given by its bits.
    fn elements(self, room: &[u64]) -> Vec<i128> {
        let element = |bytes: &[u8]| {
            let is_negative = self.form == Form::Signed && bytes[self.size - 1] >= 0x80;
            bytes.iter().rev().fold(-i128::from(is_negative), |value, &byte| value << 8 | i128::from(byte))
        };
        bytes_of(room).chunks_exact(self.size).take(self.count).map(element).collect()
    }

    pub fn numbers(self, room: &[u64]) -> Vec<f64> {
        let number = |element| if self.form == Form::Real { f64::from_bits(element as u64) } else { element as f64 };
        self.elements(room).into_iter().map(number).collect()
    }

    pub fn show(self, room: &[u64], names: &[(i32, String)]) -> String {
        let show = |element: i128| match (self.form, names.iter().find(|(value, _)| i128::from(*value) == element)) {
            (Form::Real, _) => f64::from_bits(element as u64).to_string(),
            (Form::Truth, _) => (element != 0).to_string(),
            (_, Some((_, name))) => name.clone(),
            (_, None) => element.to_string(),
        };
        match self.form {
            Form::Text => text(&bytes_of(&room[..room.iter().take_while(|&&word| word != 0).count()])),
            _ => self.elements(room).into_iter().map(show).collect::<Vec<_>>().join(","),
        }
    }

    /// The error says what the variable takes.
    pub fn parse(self, value: &str, names: &[(i32, String)]) -> Result<Vec<u64>, String> {
        let mut bytes = Vec::new();
        if self.form == Form::Text {
            if value.len() >= self.count {
                return Err(format!("it takes at most {} characters", self.count.saturating_sub(1)));
            }
            bytes.extend(value.bytes());
        } else {
            let parts: Vec<&str> = if self.count == 1 { vec![value] } else { value.split(',').collect() };
            if parts.len() != self.count {
                return Err(format!("it takes {} values, with commas between", self.count));
            }
            for part in parts {
                let element = self.parse_element(part.trim(), names).ok_or_else(|| self.takes(names))?;
                bytes.extend(&element.to_le_bytes()[..self.size]);
            }
        }
        let mut room = self.room(0);
        for (word, bytes) in room.iter_mut().zip(bytes.chunks(8)) {
            *word = bytes.iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte));
        }
        Ok(room)
    }

    fn range(self) -> std::ops::RangeInclusive<i128> {
        let values = 1i128 << (8 * self.size);
        match self.form {
            Form::Signed => -values / 2..=values / 2 - 1,
            Form::Truth => 0..=1,
            _ => 0..=values - 1,
        }
    }

    fn parse_element(self, word: &str, names: &[(i32, String)]) -> Option<i128> {
        if self.form == Form::Real {
            return word.parse::<f64>().ok().map(|number| number.to_bits().into());
        }
        let named = names.iter().find(|(_, name)| name.eq_ignore_ascii_case(word)).map(|&(value, _)| value.into());
        // MPICH's switches are plain integers.
        let truth = || word.to_lowercase().parse::<bool>().ok().filter(|_| names.is_empty()).map(i128::from);
        named.or_else(|| word.parse().ok()).or_else(truth).filter(|number| self.range().contains(number))
    }

    fn takes(self, names: &[(i32, String)]) -> String {
        let names: Vec<String> = names.iter().map(|(value, name)| format!("{name} ({value})")).collect();
        match self.form {
            Form::Real => "it takes a number".into(),
            Form::Truth => "it takes true or false".into(),
            _ if !names.is_empty() => format!("it takes {}", names.join(", ")),
            _ => format!("it takes a whole number from {} to {}", self.range().start(), self.range().end()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_is_shown_as_it_was_typed_or_is_refused() {
        let names = [(4, "ring".to_owned())];
        let again = |form, size, count, typed| {
            let layout = Layout { form, size, count };
            layout.parse(typed, &names).map(|room| layout.show(&room, &names)).ok()
        };
        assert_eq!(again(Form::Signed, 4, 3, "-1, 4,RING").as_deref(), Some("-1,ring,ring"));
        assert_eq!(again(Form::Unsigned, 8, 1, "18446744073709551615").as_deref(), Some("18446744073709551615"));
        assert_eq!(again(Form::Real, 8, 1, "-0.25").as_deref(), Some("-0.25"));
        assert_eq!(again(Form::Text, 1, 12, "self,tcp a=").as_deref(), Some("self,tcp a="));
        for (form, size, count, typed) in [
            (Form::Signed, 4, 1, "2147483648"),
            (Form::Unsigned, 4, 1, "-1"),
            (Form::Signed, 4, 2, "1"),
            (Form::Truth, 1, 1, "2"),
            (Form::Text, 1, 4, "four"),
        ] {
            assert_eq!(again(form, size, count, typed), None, "{typed}");
        }
    }
}
