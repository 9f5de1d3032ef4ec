package observe_test

import (
	"testing"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/exemplar"

	"github.com/ebb-scheduler/ebb/services/internal/codec"
	"github.com/ebb-scheduler/ebb/services/internal/domain/work"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/observe"
	"github.com/ebb-scheduler/ebb/services/internal/runtime/tracecontext"
)

var (
	calls     = observe.NewCounter[observe.Part]("calls", "")
	latencies = observe.NewHistogram[observe.Part]("latencies", observe.Seconds, "", observe.Latencies...)
)

func TestMeasuringAllocatesNothing(t *testing.T) {
	check := func(when string) {
		if n := testing.AllocsPerRun(100, func() { calls.Add("api", 1); latencies.Record("api", 0.01) }); n != 0 {
			t.Errorf("%v allocations %s", n, when)
		}
	}
	check("without an SDK")
	otel.SetMeterProvider(metric.NewMeterProvider(metric.WithReader(metric.NewManualReader()),
		metric.WithExemplarFilter(exemplar.AlwaysOffFilter)))
	check("with one")
}

func TestOnlyASampledTraceIsPassedOn(t *testing.T) {
	const ids = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331"
	for given, want := range map[string]string{
		ids + "-01": ids + "-01", ids + "-03": ids + "-01", ids + "-00": "", ids: "", "": "", "two\nlines": "",
		"00-00000000000000000000000000000000-b7ad6b7169203331-01": "",
	} {
		passed := tracecontext.Traceparent(tracecontext.Join(t.Context(), given, ""))
		if resumed := tracecontext.Traceparent(observe.Resume(t.Context(), codec.DecodeTrace(passed))); passed != want ||
			(want != "" && resumed != want) {
			t.Errorf("%q is passed on as %q, and comes out of the log as %q; expected %q", given, passed, resumed, want)
		}
		if kept := codec.DecodeTrace(passed); (kept == work.Trace{}) != (want == "") ||
			codec.EncodeTrace(kept) != want {
			t.Errorf("%q is kept as %v", given, kept)
		}
	}
}
