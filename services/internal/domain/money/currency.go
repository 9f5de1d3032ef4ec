package money

import (
	"math"
	"strings"
)

// The currencies of ISO 4217 that do not have two decimals, by how many they have.
var unusual = [...]string{
	0: "BIF CLP DJF GNF ISK JPY KMF KRW PYG RWF UGX UYI VND VUV XAF XOF XPF",
	3: "BHD IQD JOD KWD LYD OMR TND",
	4: "CLF UYW",
}

// Digits returns how many decimals a currency has.
func Digits(currency string) int {
	for digits, codes := range unusual {
		for code := range strings.FieldsSeq(codes) {
			if code == currency {
				return digits
			}
		}
	}
	return 2
}

// Round keeps that many decimals. A half goes away from zero.
func (m Micros) Round(digits int) Micros {
	if m < 0 {
		return -(-m).Round(digits)
	}
	step := Unit
	for range min(digits, 6) {
		step /= 10
	}
	return (m + step/2) / step * step
}

// Rounded writes the amount to a currency's smallest unit.
func (m Micros) Rounded(currency string) string {
	digits := Digits(currency)
	return min(m, math.MaxInt64-Unit).Round(digits).Format(digits)
}
