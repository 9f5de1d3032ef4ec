package show

import (
	"cmp"
	"fmt"
	"io"
	"strconv"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
)

// Percent writes a share.
func Percent(share float64) string { return strconv.FormatFloat(100*share, 'f', 1, 64) + "%" }

const forecastLegend = `
P90 HELD is how often the real peak stayed within P90, and should be near 90%. OF is the number of past
forecasts that were checked. On a new cluster P90 HELD can be lower, because Ebb scales forecasts down until
it has a day of history.
`

// Forecast writes a line for each pool or organization and horizon.
func Forecast(w io.Writer, forecast *ebbv1.Forecast) error {
	if len(forecast.GetPeaks()) == 0 {
		_, err := fmt.Fprintln(w,
			"No forecast has been published yet. Forecasts start when a node with GPUs has joined and "+
				"the ledger is up.")
		return err
	}
	rows := [][]string{
		{
			"POOL", "ORGANIZATION", "AS OF", "DEMAND", "WITHIN", "RESERVED", "PEAK P50", "P90", "P99", "P90 HELD", "OF",
		},
	}
	for _, p := range forecast.GetPeaks() {
		row := []string{
			p.GetPool(), cmp.Or(p.GetOrganization(), "(all)"), clock(p.GetForecastTime()), number(p.GetLevelGpus()),
			duration(p.GetHorizon()), unlessZero(p.GetReservedGpus()),
		}
		for _, q := range p.GetQuantiles() {
			if x := q.GetProbability(); x == 0.5 || x == 0.9 || x == 0.99 {
				row = append(row, strconv.FormatFloat(q.GetGpus(), 'f', 1, 64))
			}
		}
		if p.GetEvidence() == 0 {
			row = append(row, "-", "-", "-", "no history yet", "0")
		} else {
			row = append(row, Percent(p.GetCoverage()), fmt.Sprint(p.GetEvidence()))
		}
		rows = append(rows, row)
	}
	if err := Table(w, withoutEmpty(rows, "RESERVED")); err != nil {
		return err
	}
	_, err := io.WriteString(w, forecastLegend)
	return err
}
