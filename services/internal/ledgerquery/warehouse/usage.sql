-- Cuts each charge into pieces at the period's ends, and at the starts of days if there are any.
-- A piece is the seconds of the charge that begin within it. It costs what the charge has cost by
-- its end, less what it had cost by its start, so the pieces add up to the whole.
WITH selected AS (
    SELECT *, toUnixTimestamp64Nano(start_time) AS began, toInt64(abs(seconds)) AS span
    FROM charges FINAL
    WHERE position <= {as_of:UInt64} AND waiver != 'never_ran'
        AND ({month:String} = '' OR month = {month:String})
        AND start_time >= fromUnixTimestamp64Nano({earliest:Int64}) AND start_time < fromUnixTimestamp64Nano({latest:Int64})
        AND ({any_budget:Bool} OR budget IN {budgets:Array(UInt32)})
        AND ({everyone:Bool} OR user = unhex({user:String}) OR budget IN {seen:Array(UInt32)})
), pieces AS (
    WITH {days:Array(Int64)} AS days,
        -- Days are not all of one length, so the neighbours of a charge's days are tried too.
        intDiv(began - days[1], 86400000000000) AS about,
        if(empty(days), [toInt64(0)], range(greatest(about - 1, 1), least(about + intDiv(span, 86400) + 5, toInt64(length(days))))) AS candidates,
        if(nth = 0, {from:Int64}, greatest({from:Int64}, days[greatest(nth, 1)])) AS opens,
        if(nth = 0, {to:Int64}, least({to:Int64}, days[nth + 1])) AS closes,
        least(span, intDiv(greatest(opens - began, 0) + 999999999, 1000000000)) AS lo,
        least(span, intDiv(greatest(closes - began, 0) + 999999999, 1000000000)) AS hi,
        (micros, upto) -> intDiv(2 * toInt128(micros) * upto + sign(micros) * span, 2 * greatest(span, 1)) AS cost_by
    SELECT *, arrayJoin(candidates) AS nth,
        sign(seconds) * (hi - lo) AS piece_seconds,
        toInt64(cost_by(amount_micros, hi) - cost_by(amount_micros, lo)) AS piece_amount,
        toInt64(cost_by(forgone_micros, hi) - cost_by(forgone_micros, lo)) AS piece_forgone,
        outcome != '' AND hi = span AS is_last
    FROM selected
    WHERE lo < hi OR (span = 0 AND opens <= began AND began < closes)
), by_attempts AS (
    SELECT toInt64(nth) AS by_day,
        if({by_month:Bool}, toString(month), '') AS by_month,
        if({by_organization:Bool}, organization, toUInt32(0)) AS by_organization,
        if({by_budget:Bool}, budget, toUInt32(0)) AS by_budget,
        if({by_user:Bool}, user, '') AS by_user,
        if({by_pool:Bool}, pool, '') AS by_pool,
        if({by_class:Bool}, toString(class), '') AS by_class,
        if({by_guarantee:Bool}, guarantee_ns, toInt64(0)) AS by_guarantee,
        if({by_price:Bool}, per_gpu_hour_micros, toInt64(0)) AS by_price,
        if({by_waiver:Bool}, toString(waiver), '') AS by_waiver,
        currency, sample_price, job, attempt,
        max(is_last AND outcome = 'evicted') AS was_evicted,
        max(is_last AND self_evicted) AS was_self_evicted,
        max(waiver != '') AS was_waived,
        sum(gpu_millis * piece_seconds) AS its_time,
        sum(piece_amount) AS its_amount,
        sum(piece_forgone) AS its_forgone
    FROM pieces
    GROUP BY ALL
    -- What a reversal has taken back whole is no usage.
    HAVING sum(piece_seconds) != 0 OR max(is_last)
)
SELECT by_day, by_month, by_organization, by_budget, by_user, by_pool, by_class,
    if({by_attempt:Bool}, job, toUInt64(0)) AS by_job,
    if({by_attempt:Bool}, attempt, toUInt32(0)) AS by_attempt,
    by_guarantee, by_price, by_waiver, currency, sample_price,
    count() AS attempts,
    countIf(was_evicted) AS evictions,
    countIf(was_self_evicted) AS self_evictions,
    countIf(was_waived) AS waived,
    sum(its_time) AS gpu_milli_seconds,
    sum(its_amount) AS amount,
    sum(its_forgone) AS forgone
FROM by_attempts
GROUP BY ALL
ORDER BY ALL
LIMIT {most:UInt64}
