package statement

import (
	"fmt"
	"math/big"
	"slices"
	"strings"

	ebbv1 "github.com/ebb-scheduler/ebb/proto/ebb/v1"
)

const (
	// quantityDecimals keep a price times a quantity right to the millionth.
	quantityDecimals = 15
)

// FOCUSDimensions returns what usage must be broken down by for UsageFOCUS.
func FOCUSDimensions() []ebbv1.Dimension {
	return []ebbv1.Dimension{
		ebbv1.Dimension_DIMENSION_DAY, ebbv1.Dimension_DIMENSION_MONTH, ebbv1.Dimension_DIMENSION_ORGANIZATION,
		ebbv1.Dimension_DIMENSION_BUDGET, ebbv1.Dimension_DIMENSION_USER, ebbv1.Dimension_DIMENSION_POOL,
		ebbv1.Dimension_DIMENSION_CLASS,
		ebbv1.Dimension_DIMENSION_GUARANTEE, ebbv1.Dimension_DIMENSION_PRICE, ebbv1.Dimension_DIMENSION_WAIVER,
	}
}

// InvoiceFOCUS returns whole invoices in FOCUS 1.2. The rows of each sum to its total.
func InvoiceFOCUS(invoices ...*ebbv1.Invoice) Table {
	var entries []entry
	for _, i := range invoices {
		entries = append(entries, invoiceEntries(i)...)
	}
	return tabulate(entries, focusFields(
		text("InvoiceId", func(e entry) string { return id(e.invoice) }),
		text("x_SelfEvicted", func(e entry) string { return e.ofUsage(fmt.Sprint(e.GetSelfEvicted())) }),
		text("x_CorrectedInvoiceId", func(e entry) string { return id(e.credit.GetInvoiceNumber()) }))...)
}

// UsageFOCUS returns a usage report in FOCUS 1.2. What was rated at a sample price costs nothing in
// any of the standard columns.
func UsageFOCUS(u *ebbv1.Usage) Table {
	return tabulate(usageEntries(u), focusFields(
		text("x_User", func(e entry) string { return e.user }),
		text("x_Attempt", func(e entry) string { return e.attempt }),
		numeric("x_SampleCost", func(e entry) string { return when(e.sample, exactly(e.GetAmountMicros())) }))...)
}

// focusFields returns the columns of all exports and some more, by name, which puts Ebb's own last.
func focusFields(more ...field[entry]) []field[entry] {
	always := func(value string) func(entry) string { return func(entry) string { return value } }
	issuer := func(e entry) string { return e.issuer }
	ofUsage := func(value string) func(entry) string { return func(e entry) string { return e.ofUsage(value) } }
	fields := append(more,
		numeric("BilledCost", entry.billedCost),
		text("BillingAccountId", func(e entry) string { return id(e.organizationID) }),
		text("BillingAccountName", func(e entry) string { return e.organization }),
		text("BillingCurrency", func(e entry) string { return e.currency }),
		text("BillingPeriodEnd", func(e entry) string { return instant(e.billing.end) }),
		text("BillingPeriodStart", func(e entry) string { return instant(e.billing.start) }),
		text("ChargeCategory", func(e entry) string { return e.kind.category }),
		text("ChargeClass", func(e entry) string { return when(e.corrects, "Correction") }),
		text("ChargeDescription", entry.description),
		text("ChargeFrequency", func(e entry) string { return e.kind.frequency }),
		text("ChargePeriodEnd", func(e entry) string { return instant(e.period.end) }),
		text("ChargePeriodStart", func(e entry) string { return instant(e.period.start) }),
		numeric("ConsumedQuantity", func(e entry) string {
			return e.ofUsage(quantity(e.GetGpuMilliSeconds(), gpuHour))
		}),
		text("ConsumedUnit", ofUsage("GPU-Hours")),
		numeric("ContractedCost", entry.listCost),
		numeric("ContractedUnitPrice", entry.unitPrice),
		numeric("EffectiveCost", entry.billedCost),
		text("InvoiceIssuerName", issuer),
		numeric("ListCost", entry.listCost),
		numeric("ListUnitPrice", entry.unitPrice),
		text("PricingCategory", ofUsage("Standard")),
		numeric("PricingQuantity", entry.pricingQuantity),
		text("PricingUnit", ofUsage("GPU-Hours")),
		text("ProviderName", issuer),
		text("PublisherName", issuer),
		text("ServiceCategory", always("Compute")),
		text("ServiceName", always("GPU cluster")),
		text("ServiceSubcategory", always("Other (Compute)")),
		text("SkuId", entry.sku),
		text("SkuMeter", ofUsage("GPU time")),
		text("SkuPriceDetails", always("")),
		text("SkuPriceId", entry.sku),
		text("SubAccountId", func(e entry) string { return id(e.GetBudgetId()) }),
		text("SubAccountName", func(e entry) string { return e.GetBudget() }),
		text("x_Class", func(e entry) string { return className(e.GetClass()) }),
		text("x_Guarantee", func(e entry) string { return guarantee(e.GetGuarantee()) }),
		text("x_Pool", func(e entry) string { return e.GetPool() }),
		text("x_Waiver", func(e entry) string { return waiverName(e.GetWaiver()) }))
	slices.SortFunc(fields, func(a, b field[entry]) int { return strings.Compare(a.Name, b.Name) })
	return fields
}

// ofUsage leaves a cell empty for a credit or a rounding.
func (e entry) ofUsage(cell string) string { return when(e.kind == usageEntry, cell) }

// agreed writes an amount, or nothing in place of one that comes from a sample price.
func (e entry) agreed(micros int64) string {
	if e.sample {
		micros = 0
	}
	return exactly(micros)
}

func (e entry) billedCost() string { return e.agreed(e.GetAmountMicros()) }

func (e entry) listCost() string { return e.agreed(e.GetAmountMicros() + e.GetForgoneMicros()) }

func (e entry) unitPrice() string { return e.ofUsage(e.agreed(e.GetPerGpuHourMicros())) }

// pricingQuantity is what the price must be multiplied by to give the cost. Each charge is rounded
// to a millionth, so that is not quite what was consumed.
func (e entry) pricingQuantity() string {
	if e.sample || e.GetPerGpuHourMicros() == 0 {
		return e.ofUsage(quantity(e.GetGpuMilliSeconds(), gpuHour))
	}
	return quantity(e.GetAmountMicros()+e.GetForgoneMicros(), e.GetPerGpuHourMicros())
}

func quantity(numerator, denominator int64) string {
	whole, fraction, _ := strings.Cut(big.NewRat(numerator, denominator).FloatString(quantityDecimals), ".")
	return whole + "." + fraction[:max(1, len(strings.TrimRight(fraction, "0")))]
}

func (e entry) sku() string {
	return e.ofUsage(strings.ReplaceAll(offer(e.GetClass(), e.GetGuarantee()), " ", "-") + "/" + poolName(e.GetPool()))
}

func (e entry) description() string {
	switch e.kind {
	case creditEntry:
		if e.credit.GetInvoiceNumber() == 0 {
			return "Credit: " + e.credit.GetReason()
		}
		return fmt.Sprintf("Credit for invoice %d: %s", e.credit.GetInvoiceNumber(), e.credit.GetReason())
	case roundingEntry:
		return "Rounding of the total"
	}
	return remarks(
		fmt.Sprintf("GPU time, %s, on %s", offer(e.GetClass(), e.GetGuarantee()), poolName(e.GetPool())),
		when(e.GetWaiver() != 0, "waived"), circumstances(e.GetWaiver(), e.GetSelfEvicted()),
		when(e.sample, "at a sample price, and not billed"))
}
