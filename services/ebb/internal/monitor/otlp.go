package monitor

import (
	"context"
	"net/url"
	"os"
	"slices"
	"strings"

	"go.opentelemetry.io/otel/exporters/otlp/otlpmetric/otlpmetricgrpc"
	"go.opentelemetry.io/otel/exporters/otlp/otlpmetric/otlpmetrichttp"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracegrpc"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	"go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/trace"

	"github.com/ebb-scheduler/ebb/services/internal/domain/refusal"
)

// A signal is named as in the variables.
type signal string

const (
	traces  signal = "TRACES"
	metrics signal = "METRICS"
)

type protocol string

const (
	unsent   protocol = ""
	overGRPC protocol = "grpc"
	overHTTP protocol = "http/protobuf"
)

// spanExporter returns nil if spans are not to be sent. The exporters read the other variables themselves.
func spanExporter(ctx context.Context) (trace.SpanExporter, error) {
	switch chosen, err := traces.protocol(); chosen {
	case overGRPC:
		return otlptracegrpc.New(ctx)
	case overHTTP:
		return otlptracehttp.New(ctx)
	default:
		return nil, err
	}
}

func metricExporter(ctx context.Context) (metric.Exporter, error) {
	switch chosen, err := metrics.protocol(); chosen {
	case overGRPC:
		return otlpmetricgrpc.New(ctx)
	case overHTTP:
		return otlpmetrichttp.New(ctx)
	default:
		return nil, err
	}
}

// protocol checks the endpoint too, since an exporter that has none that it can read dials localhost.
func (s signal) protocol() (protocol, error) {
	variable, endpoint := s.setting("ENDPOINT")
	exporters := strings.ToLower(os.Getenv("OTEL_" + string(s) + "_EXPORTER"))
	if endpoint == "" || strings.EqualFold(os.Getenv("OTEL_SDK_DISABLED"), "true") ||
		(exporters != "" && !slices.Contains(strings.Split(exporters, ","), "otlp")) {
		return unsent, nil
	}
	if u, err := url.Parse(endpoint); err != nil || u.Hostname() == "" || (u.Scheme != "http" && u.Scheme != "https") { // it may hold a password
		return unsent, refusal.Invalid.Errorf("%s is not a URL, expected one such as http://collector:4318", variable)
	}
	switch variable, named := s.setting("PROTOCOL"); protocol(named) {
	case "", overHTTP:
		return overHTTP, nil
	case overGRPC:
		return overGRPC, nil
	default:
		return unsent, refusal.Invalid.Errorf("%s is %.40q, expected %s or %s", variable, named, overGRPC, overHTTP)
	}
}

// setting returns the signal's own, or else the one that signals share.
func (s signal) setting(name string) (variable, value string) {
	for _, variable = range []string{"OTEL_EXPORTER_OTLP_" + string(s) + "_" + name, "OTEL_EXPORTER_OTLP_" + name} {
		value = strings.TrimSpace(os.Getenv(variable))
		if value != "" {
			break
		}
	}
	return variable, value
}
