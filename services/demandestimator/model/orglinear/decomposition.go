package orglinear

const (
	trendHours = 25
	trendReach = trendHours / 2
)

// hours holds one number for each hour of the lookback, oldest first.
type hours = [Lookback]float64

// decompose splits x into its centred moving average, with the edges repeated, and the rest.
func decompose(x, cycle, trend *hours) {
	var sum float64
	for i := -trendReach; i < trendReach; i++ {
		sum += x[max(i, 0)]
	}
	for i := range x {
		sum += x[min(i+trendReach, Lookback-1)]
		trend[i] = sum * (1.0 / trendHours)
		cycle[i] = x[i] - trend[i]
		sum -= x[max(i-trendReach, 0)]
	}
}

// compose is the transpose of decompose. It finds the weights for which
// onX·x = onCycle·cycle + onTrend·trend, whatever x is.
func compose(onCycle, onTrend, onX *hours) {
	*onX = *onCycle
	var sum float64 // over the averages that take in hour i, which may lie beyond an edge
	for i := -trendReach; i < Lookback+trendReach; i++ {
		if j := i + trendReach; j < Lookback {
			sum += onTrend[j] - onCycle[j]
		}
		onX[min(max(i, 0), Lookback-1)] += sum * (1.0 / trendHours)
		if j := i - trendReach; j >= 0 {
			sum -= onTrend[j] - onCycle[j]
		}
	}
}
