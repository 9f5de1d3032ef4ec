package clusterfile

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/ebb-scheduler/ebb/services/internal/domain/config"
	"github.com/ebb-scheduler/ebb/services/internal/domain/rating"
	"github.com/ebb-scheduler/ebb/services/internal/domain/unit"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
	"github.com/ebb-scheduler/ebb/services/internal/input/yamlwalk"
)

func readPrices(c *config.Config, v yamlwalk.Value) {
	c.Prices = rating.PriceList{}
	v.Mapping(yamlwalk.Keys{
		"currency":              yamlwalk.Into(&c.Prices.Currency, parseCurrency),
		"rates":                 func(v yamlwalk.Value) { v.List(section(c, readRate)) },
		"charge_self_evictions": yamlwalk.Into(&c.Prices.ChargeSelfEvictions, parseSwitch),
	}, "currency")
}

func readRate(c *config.Config, v yamlwalk.Value) {
	var rate rating.Rate
	v.Mapping(yamlwalk.Keys{
		"class":        yamlwalk.Into(&rate.Class, work.ParseClass),
		"pool":         yamlwalk.Into(&rate.Pool, config.ParsePool),
		"guarantee":    yamlwalk.Into(&rate.Guarantee, config.DurationBetween(time.Second, 7*unit.Day)),
		"from":         yamlwalk.Into(&rate.From, momentIn(c.Calendar)),
		"per_gpu_hour": yamlwalk.Into(&rate.PerGPUHour, parsePrice),
	}, "class", "per_gpu_hour")
	switch {
	case len(c.Prices.Rates) >= maxRates:
		v.Problem("is one too many: expected at most %d rates", maxRates)
	case rate.Guarantee != 0 && rate.Class != work.Spot:
		v.Problem("has a guarantee, but only spot rates can have one")
	case rate.Guarantee != 0 && !slices.Contains(c.Spot.Guarantees, rate.Guarantee):
		v.Problem("has a guarantee of %s, expected one of spot.guarantees: %s",
			unit.FormatDuration(rate.Guarantee), c.Spot.Offer())
	case slices.ContainsFunc(c.Prices.Rates, rate.SameScope):
		v.Problem("prices the same class, pool and guarantee as an earlier rate, from the same time")
	default:
		c.Prices.Rates = append(c.Prices.Rates, rate)
	}
}

// momentIn returns a parser of a time with its offset, or of a date, which begins in the calendar's zone.
func momentIn(c config.Calendar) func(string) (time.Time, error) {
	// The limits are in UTC, as Format writes the time. East of Greenwich, 1970 begins on this day.
	earliest := time.Date(1969, time.December, 31, 0, 0, 0, 0, time.UTC)
	return func(text string) (time.Time, error) {
		for _, layout := range []string{time.DateOnly, time.RFC3339} {
			t, err := time.ParseInLocation(layout, text, c.Location())
			if err == nil && !t.Before(earliest) && t.UTC().Year() <= 9999 && t.Nanosecond() == 0 {
				return t.UTC(), nil
			}
		}
		return time.Time{}, errors.New(
			"expected a date such as 2027-01-01, or a time such as 2027-01-01T09:00:00+01:00")
	}
}

func parseSwitch(text string) (bool, error) {
	on, known := map[string]bool{
		"true": true, "yes": true, "on": true, "false": false, "no": false, "off": false,
	}[strings.ToLower(text)]
	if !known {
		return false, errors.New("expected true or false")
	}
	return on, nil
}

const maxIssuer = 200

func readInvoices(r *config.InvoiceRules, v yamlwalk.Value) {
	v.Mapping(yamlwalk.Keys{"issuer": yamlwalk.Into(&r.Issuer, func(text string) (string, error) {
		if text == "" || len(text) > maxIssuer || strings.ContainsFunc(text, unicode.IsControl) {
			return "", fmt.Errorf("expected a name of at most %d bytes, on one line", maxIssuer)
		}
		return text, nil
	})})
}
