package statement_test

import (
	"encoding/csv"
	"math/big"
	"regexp"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
	"github.com/ebb-scheduler/ebb/services/internal/present/statement"
)

var february = time.Date(2026, 2, 1, 0, 0, 0, 0, time.UTC)

// invoiceNamed has a name wherever one can be, a late reversal, a waiver and a credit.
func invoiceNamed(name string) *ebbv1.Invoice {
	line := func(month string, waiver ebbv1.Waiver, held, amount, forgone int64) *ebbv1.InvoiceLine {
		return &ebbv1.InvoiceLine{
			Month: month, BudgetId: 2, Budget: name, Pool: name, Class: ebbv1.Class_CLASS_SPOT,
			PerGpuHourMicros: 700_001,
			Waiver:           waiver, Charges: 3, GpuMilliSeconds: held, AmountMicros: amount, ForgoneMicros: forgone,
		}
	}
	return &ebbv1.Invoice{
		Number: 7, Issuer: name, OrganizationId: 1, Organization: name, Month: "2026-02", TimeZone: "UTC",
		Currency: "EUR", CurrencyDigits: 2,
		StartTime: timestamppb.New(february), EndTime: timestamppb.New(february.AddDate(0, 1, 0)),
		Lines: []*ebbv1.InvoiceLine{
			line("2026-01", 0, -3_600_000, -700_001, 0),
			line("2026-02", 0, 7_201_000, 1_400_197, 0),
			line("2026-02", ebbv1.Waiver_WAIVER_GUARANTEE_BROKEN, 1000, 0, 194),
		},
		Credits:       []*ebbv1.Credit{{InvoiceNumber: 3, AmountMicros: 12_500_000, Reason: name, Actor: name}},
		ChargedMicros: 700_196, CreditedMicros: 12_500_000, TotalMicros: -11_800_000,
	}
}

func usageNamed(name string, sample bool) *ebbv1.Usage {
	return &ebbv1.Usage{
		Issuer: name, GroupBy: statement.FOCUSDimensions(), TimeZone: "Europe/Berlin", Budget: name,
		EndTime: timestamppb.New(february.Add(time.Hour)),
		Rows: []*ebbv1.UsageRow{{
			Day: "2026-02-01", Month: "2026-02", OrganizationId: 1, Organization: name, BudgetId: 2, Budget: name,
			User: name, Pool: name,
			Class: ebbv1.Class_CLASS_SPOT, PerGpuHourMicros: 600_000, GpuMilliSeconds: 7_200_000,
			ChargeMicros: 1_200_000, Currency: "USD", SamplePrice: sample,
		}},
	}
}

// read returns the rows of a table's CSV by their columns' names.
func read(t *testing.T, table statement.Table) (rows []map[string]string) {
	t.Helper()
	var file strings.Builder
	if err := table.WriteCSV(&file); err != nil {
		t.Fatal(err)
	}
	records, err := csv.NewReader(strings.NewReader(file.String())).ReadAll()
	if err != nil {
		t.Fatal(err)
	}
	for _, record := range records[1:] {
		row := map[string]string{}
		for i, name := range records[0] {
			row[name] = record[i]
		}
		rows = append(rows, row)
	}
	return rows
}

var decimal = regexp.MustCompile(`^-?\d+(\.\d+)?$`)

func number(t *testing.T, cell string) *big.Rat {
	t.Helper()
	n, ok := new(big.Rat).SetString(cell)
	if !ok || !decimal.MatchString(cell) {
		t.Fatalf("%q is not a number", cell)
	}
	return n
}

func TestNamesStayTextInEveryCSV(t *testing.T) {
	for name, want := range map[string]string{
		"=1+1": "'=1+1", "+1": "'+1", "-1": "'-1", "@SUM(A1)": "'@SUM(A1)", "\t=1": "'\t=1", " =1": "' =1",
		"'; DROP TABLE": "'; DROP TABLE", "<script>": "<script>", "a\",=1\n=2": "a\",=1\n=2",
		"a\x1b[2J\u009b": "a\ufffd[2J\ufffd",
	} {
		i, u := invoiceNamed(name), usageNamed(name, false)
		charges := []*ebbv1.Charge{{Budget: name, User: name, Pool: name, AmountMicros: -1}}
		for n, table := range []statement.Table{
			statement.InvoiceCSV(i), statement.InvoiceFOCUS(i), statement.InvoicesCSV([]*ebbv1.Invoice{i}),
			statement.UsageCSV(u), statement.UsageFOCUS(u), statement.ChargesCSV(charges),
		} {
			found := false
			for _, row := range read(t, table) {
				for _, column := range table.Columns {
					cell := row[column.Name]
					found = found || cell == want
					if column.Numeric && cell != "" {
						number(t, cell)
					} else if strings.IndexAny(cell, "=+-@\t") == 0 {
						t.Errorf("table %d has the formula %q in %s", n, cell, column.Name)
					}
				}
			}
			if !found {
				t.Errorf("table %d lacks %q", n, want)
			}
		}
	}
}

func TestNamesStayTextOnAPage(t *testing.T) {
	const name = `<script>"</td>` + "\x1b"
	var page strings.Builder
	if err := statement.WritePage(&page, statement.Invoice(invoiceNamed(name)), statement.Usage(usageNamed(name, true))); err != nil {
		t.Fatal(err)
	}
	for text, want := range map[string]bool{
		"\x1b": false, "<script": false, `"</td>`: false, "&lt;script&gt;": true, "-11.80 EUR": true,
		"1.20 USD (sample price)": true,
	} {
		if strings.Contains(page.String(), text) != want {
			t.Errorf("that the page has %q is %t", text, !want)
		}
	}
}

func TestTheRowsOfAnInvoiceSumToItsTotal(t *testing.T) {
	i := invoiceNamed("vision")
	for column, table := range map[string]statement.Table{
		"amount": statement.InvoiceCSV(i), "BilledCost": statement.InvoiceFOCUS(i),
	} {
		sum := new(big.Rat)
		for _, row := range read(t, table) {
			sum.Add(sum, number(t, row[column]))
		}
		if sum.FloatString(6) != "-11.800000" {
			t.Errorf("%s sums to %s", column, sum.FloatString(6))
		}
	}
}

func TestFOCUSKeepsTheSpecificationsRules(t *testing.T) {
	const (
		neverNull = `BilledCost BillingAccountId BillingAccountName BillingCurrency BillingPeriodEnd BillingPeriodStart ChargeCategory
			ChargeDescription ChargePeriodEnd ChargePeriodStart ContractedCost EffectiveCost InvoiceIssuerName ListCost ProviderName
			PublisherName ServiceCategory ServiceName`
		ofUsage = "PricingQuantity PricingUnit ConsumedQuantity ConsumedUnit ListUnitPrice ContractedUnitPrice PricingCategory SkuId SkuPriceId SkuMeter"
	)
	rows := read(t, statement.InvoiceFOCUS(invoiceNamed("vision")))
	rows = append(rows, read(t, statement.UsageFOCUS(usageNamed("vision", false)))...)
	rows = append(rows, read(t, statement.UsageFOCUS(usageNamed("vision", true)))...)
	var kinds []string
	for n, row := range rows {
		kinds = append(kinds, row["ChargeCategory"]+row["ChargeClass"])
		usage := row["ChargeCategory"] == "Usage"
		for column := range strings.FieldsSeq(neverNull + " " + ofUsage) {
			if wanted := usage || !strings.Contains(ofUsage, column); (row[column] != "") != wanted {
				t.Errorf("row %d has %q in %s", n, row[column], column)
			}
		}
		cost := number(t, row["BilledCost"])
		if usage {
			cost.Mul(number(t, row["ListUnitPrice"]), number(t, row["PricingQuantity"]))
		}
		if cost.FloatString(9) != number(t, row["ListCost"]).FloatString(9) {
			t.Errorf("row %d has a ListCost of %s, want %s", n, row["ListCost"], cost.FloatString(9))
		}
	}
	if got := strings.Join(kinds, " "); got != "UsageCorrection Usage Usage CreditCorrection Adjustment Usage Usage" {
		t.Errorf("the rows are %s", got)
	}
}

func TestSamplePricesAreNoCostInFOCUS(t *testing.T) {
	row := read(t, statement.UsageFOCUS(usageNamed("vision", true)))[0]
	for column, want := range map[string]string{
		"BilledCost": "0.00", "EffectiveCost": "0.00", "ListCost": "0.00", "ContractedCost": "0.00",
		"ListUnitPrice": "0.00",
		"x_SampleCost":  "1.20", "ConsumedQuantity": "2.0", "ChargePeriodStart": "2026-01-31T23:00:00Z",
		"ChargePeriodEnd": "2026-02-01T01:00:00Z",
	} {
		if row[column] != want {
			t.Errorf("%s is %q, want %q", column, row[column], want)
		}
	}
}
