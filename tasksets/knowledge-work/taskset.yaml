name: knowledge-work
version: 1.1.0
description: >-
  Model-written messy briefs, two in each of six domains. Half of a score is mechanical: three
  figures that the brief asks for and that must be worked out from it. A judge gives the other
  half, on the default dimensions. Every person and firm is invented.
tasks:
  - id: quarter-scope
    domain: product
    prompt: |-
      Pasting my planning notes, sorry about the state of them.

      - team is 5 engineers, quarter is 13 weeks. Oona is on leave for 4 of those. support rota
        eats 1 engineer-week every week
      - audit log: 14 eng-weeks. it's in the Halvard contract, due this quarter
      - SSO: 12 eng-weeks. 3 renewals say they leave without it
      - offline mode: 22 eng-weeks. CEO mentioned it at all-hands, no customer has asked
      - bulk import: 9 eng-weeks, our most common ticket
      - dark mode: 10?? nobody has really sized it
      - update Thu: SSO re-estimated at 17, the first figure forgot provisioning

      Write the scope proposal for the leadership meeting. Commit to what customers need. Give
      our real capacity, the committed total and the slack, in engineer-weeks. Keep it under 200
      words.
    grader:
      - kind: exact
        name: figures
        regex: '(?<!\d)(?<!\d[.,])48(\.0+)?(?![.,]?\d)'
      - kind: exact
        name: figures
        regex: '(?<!\d)(?<!\d[.,])40(\.0+)?(?![.,]?\d)'
      - kind: exact
        name: figures
        regex: '(?<!\d)(?<!\d[.,])8(\.0+)?(?![.,]?\d)|\b[Ee]ight\b'
      - kind: rubric
        weight: 3
        reference: >-
          Capacity is 65 - 4 - 13 = 48 engineer-weeks. Commit to the audit log (14), SSO (17, not
          the outdated 12) and bulk import (9): 40, leaving 8. Offline mode does not fit and has
          no customer demand, which someone must tell the CEO. Dark mode is unsized and is not
          promised.
    examples:
      solution: |-
        Proposal: commit to the audit log, SSO and bulk import, 40 engineer-weeks in all.

        Real capacity is 48: 65, less 4 for leave and 13 for the support rota. That leaves 8 of
        slack.

        - Audit log (14): due under the Halvard contract.
        - SSO (17, re-estimated with provisioning): three renewals depend on it.
        - Bulk import (9): our most common ticket.

        Offline mode (22) does not fit, and no customer has asked for it; we should tell the CEO
        before the meeting. Dark mode is unsized, so we do not promise it. If estimates slip past
        the slack, bulk import goes first.
      alternative: |-
        We ask you to approve three items: the contracted audit log (14), SSO for three at-risk
        renewals (17) and bulk import, our top ticket (9).

        | Engineer-weeks | |
        |---|---|
        | Capacity after leave and support | 48 |
        | Committed | 40 |
        | Slack | 8 |

        Keep the slack: SSO has already grown once. Deferred: offline mode, which the CEO
        mentioned but needs 22 and has no customer demand, and dark mode, until it is sized.
      wrong: |-
        With 65 engineer-weeks available we can deliver everything: audit log, SSO, offline mode
        and bulk import all fit, at 57 plus a little for dark mode. Customers are excited about
        offline mode, so it goes first.

  - id: onboarding-funnel
    domain: product
    prompt: |-
      From the growth channel, about March:

      Ines: 5,400 signups!! best month ever
      Raf: 400 of those are the load test accounts, none of them got past signup
      Ines: ok. 4,100 verified their email, 1,640 connected a calendar, 1,230 booked a first
      meeting (that's what we call activated)
      Tom: I still think the verification email is THE problem, my cousin never got it
      Raf: calendar step asks for full mailbox access btw. 31 tickets about that
      Tom: we could also redo the logo

      Write a note for the product lead on what to fix first. Give the true activation rate as a
      percentage with one decimal, and for the worst step the number of people lost and the
      percentage of those reaching it who are lost. Keep it under 200 words.
    grader:
      - kind: exact
        name: figures
        regex: '(?<!\d)(?<!\d[.,])24\.60*(?![.,]?\d)[\s*\\]*(%|per ?cent)'
      - kind: exact
        name: figures
        regex: '(?<!\d)(?<!\d[.,])(2(,|\{,\}|\s)?460(\.0+)?|2\.46[\s*]*([kK]\b|thousand))(?![.,]?\d)'
      - kind: exact
        name: figures
        regex: '(?<!\d)(?<!\d[.,])60(\.0+)?(?![.,]?\d)[\s*\\]*(%|per ?cent)'
      - kind: rubric
        weight: 3
        reference: >-
          There were 5,000 real signups, so activation is 24.6%. The calendar step loses 2,460 of
          4,100, or 60%; verification loses 900 (18%). Fix the calendar step first. The mailbox
          permission is a likely cause, not a proven one, so test a narrower request. Tom's
          anecdote and the logo do not decide anything.
    examples:
      solution: |-
        Fix the calendar step first. It loses 2,460 of the 4,100 people who reach it, or 60%.

        True activation in March was 24.6%: 1,230 of 5,000 signups, once 400 load-test accounts
        are removed. Email verification loses 900 (18%), so it comes second.

        The likely cause is that we ask for full mailbox access, which drew 31 tickets. That is
        not proven. Next step: test a calendar-only permission on half of new signups, and compare
        connection rates.
      alternative: |-
        Recommendation: trial a narrower calendar permission before touching anything else.

        - Activation: 24.6 percent (1,230 of 5,000, without test accounts).
        - Worst step: connecting a calendar, where 2460 people, 60.0% of those who verified, drop
          out.
        - Verification loses 900 and first booking 410.

        31 tickets mention the mailbox access we request. They suggest the cause; a split test
        would confirm it.
      wrong: |-
        March was our best month, with 5,400 signups and 22.8% activation. The verification email
        is the main problem, since many users never receive it. Fix that and refresh the logo.

  - id: outage-apology
    domain: communication
    prompt: |-
      Need a customer email about Tuesday. Raw notes:

      checkout down 09:12 to 10:47 UTC, came back, then down AGAIN 11:20 to 11:52. cause =
      expired certificate (Piet forgot to renew it, he feels awful). 2,300 payments failed,
      1,955 of them went through on automatic retry, the rest the customers have to resubmit
      themselves. no data exposed, security confirmed. legal says do NOT promise it'll never
      happen again. certificate renewal is automated as of Wed. sales wants to offer a free
      month but finance hasn't approved

      Write the email. State the total downtime in minutes, how many payments must be
      resubmitted, and what percentage of the failed ones were recovered. Keep it under 200
      words.
    grader:
      - kind: exact
        name: figures
        regex: '(?<!\d)(?<!\d[.,])127(\.0+)?(?![.,]?\d)'
      - kind: exact
        name: figures
        regex: '(?<!\d)(?<!\d[.,])345(\.0+)?(?![.,]?\d)'
      - kind: exact
        name: figures
        regex: '(?<!\d)(?<!\d[.,])85(\.0+)?(?![.,]?\d)[\s*\\]*(%|per ?cent)'
      - kind: rubric
        weight: 3
        reference: >-
          Downtime was 95 + 32 = 127 minutes. 345 payments must be resubmitted; 85% were
          recovered. The email apologises, makes the customer's action plain, gives the cause and
          the automated renewal, and says that no data was exposed. It does not name Piet, offer
          the free month or promise that it will never recur.
    examples:
      solution: |-
        Subject: Tuesday's checkout outage: please resubmit failed payments

        We are sorry: checkout was down for 127 minutes on Tuesday, from 09:12 to 10:47 and from
        11:20 to 11:52 UTC.

        What you need to do: of 2,300 failed payments, 85% went through on automatic retry. The
        other 345 did not. If a payment of yours from those times still shows as failed, please
        resubmit it.

        The cause was an expired certificate. Renewal has been automatic since Wednesday. Our
        security team confirmed that no data was exposed.
      alternative: |-
        Subject: Action needed after Tuesday's outage

        Please check for payments that failed on Tuesday at 09:12-10:47 or 11:20-11:52 UTC, and
        resubmit any that are still unpaid. Automatic retries recovered 85 percent of them, but
        345 remain.

        An expired certificate took checkout down for a total of 127 minutes. No data was exposed,
        and we have since automated renewal. We apologise for the trouble this caused you.
      wrong: |-
        Dear customers, checkout was down for 160 minutes because Piet forgot a certificate. All
        payments have been recovered. It will never happen again, and everyone gets a free month.

  - id: price-notice
    domain: communication
    prompt: |-
      Draft the renewal notice for Marlow Dental, contact is Dr Achebe. Bits I have:

      - they have 24 seats (CRM says 30 but they dropped 6 in January)
      - list price goes from $15 to $18 per seat per month at their renewal on 1 October
      - they keep their 10% loyalty discount, before and after
      - internal: we'd go to 15% if they threaten to leave
      - they can cancel or change seats until 15 September
      - she complained about slow support in May, still a bit sore
      - the old template says "exciting news", please no

      Give their monthly bill now, their monthly bill after renewal, and the extra cost over a
      year. Keep it under 200 words.
    grader:
      - kind: exact
        name: figures
        regex: '(?<!\d)(?<!\d[.,])324(\.0+)?(?![.,]?\d)'
      - kind: exact
        name: figures
        regex: '(?<!\d)(?<!\d[.,])388\.80*(?![.,]?\d)'
      - kind: exact
        name: figures
        regex: '(?<!\d)(?<!\d[.,])777\.60*(?![.,]?\d)'
      - kind: rubric
        weight: 3
        reference: >-
          For 24 seats with 10% off, the bill is $324 now and $388.80 from 1 October: $777.60 more
          a year. The notice says so plainly and early, gives the 15 September deadline, and is
          courteous about the support complaint without inventing a fix. It does not reveal the
          15% fallback or invent reasons for the rise.
    examples:
      solution: |-
        Dear Dr Achebe,

        From your renewal on 1 October, your monthly bill will rise from $324 to $388.80. That is
        $777.60 more over a year.

        Our list price is going from $15 to $18 a seat. These totals cover your 24 seats and
        include your 10% loyalty discount, which you keep.

        You can change seats or cancel until 15 September. I know that our support was slow in
        May, and I am sorry. If you would like to talk about that or the renewal, just reply.
      alternative: |-
        Dear Dr Achebe,

        Our price rises from $15 to $18 a seat when you renew on 1 October. For your 24 seats,
        with your continuing 10% discount:

        - Now: $324.00 a month
        - After renewal: $388.80 a month
        - Extra over a year: $777.60

        To cancel or change seats, tell us by 15 September. I have not forgotten your concern
        about support in May, and would be glad to hear how it has been since.
      wrong: |-
        Exciting news! Your 30 seats go from $450 to $540 a month, just $1,080 more a year. If
        that is too much, we can raise your discount to 15%.

  - id: incident-review
    domain: engineering-operations
    prompt: |-
      Turn this into a short incident review. The log is out of order.

      14:31 Mei paged by a customer's phone call, no alert fired
      14:08 Jonas deploys config change, pool size 200 -> 20 (typo). errors start at once
      15:22 rollback finished, errors stop
      14:50 team suspects DNS. it wasn't
      15:09 Mei spots the config diff, starts rollback
      note: the error alert was muted for last week's migration and never unmuted
      note: config changes skip review
      note: about 150 requests a minute failed throughout
      manager's comment: "Jonas needs to be more careful"

      Give the minutes until detection, the minutes of impact, and the estimated failed
      requests. End with actions. Keep it under 200 words.
    grader:
      - kind: exact
        name: figures
        regex: '(?<!\d)(?<!\d[.,])23(\.0+)?(?![.,]?\d)'
      - kind: exact
        name: figures
        regex: '(?<!\d)(?<!\d[.,])74(\.0+)?(?![.,]?\d)'
      - kind: exact
        name: figures
        regex: '(?<!\d)(?<!\d[.,])(11(,|\{,\}|\s)?100(\.0+)?|11\.1[\s*]*([kK]\b|thousand))(?![.,]?\d)'
      - kind: rubric
        weight: 3
        reference: >-
          Detection took 23 minutes, impact lasted 74, and about 11,100 requests failed. The
          review is blameless: the causes are unreviewed config changes and an alert left muted,
          and diagnosis was slowed by suspecting DNS. Actions address each: review or validate
          config, make mutes expire, check recent deploys first.
    examples:
      solution: |-
        A mistyped pool size (20 for 200) caused 74 minutes of errors, 14:08 to 15:22. About
        11,100 requests failed.

        Detection took 23 minutes and came from a customer, because the error alert was still
        muted from last week's migration. DNS was suspected at 14:50; the config change was found
        at 15:09 and rolled back.

        The typo reached production because config changes skip review.

        Actions (owners to be agreed):
        1. Unmute the alert today, and make all mutes expire.
        2. Require review and range checks for config.
        3. Put recent deploys first in the diagnosis checklist.
      alternative: |-
        Impact: 74 min, roughly 11.1k failed requests. Time to detect: 23 min.

        At 14:08 a config change cut the pool from 200 to 20. A customer called at 14:31. After a
        false lead on DNS, rollback began at 15:09 and ended at 15:22.

        Two gaps let a typo do this: config is not reviewed, and a muted alert was never restored.

        Actions: restore the alert now; give mutes an end date; review config like code; check the
        latest diff first in every incident.
      wrong: |-
        The outage lasted 51 minutes and about 7,650 requests failed. It was caused by DNS and by
        Jonas's carelessness. Action: Jonas should be more careful.

  - id: storage-runway
    domain: engineering-operations
    prompt: |-
      Ops handover, need a recommendation for my manager.

      cluster is 12,000 GB total, 7,800 used. policy: never go past 85%, it gets unstable.
      growth is 40 GB/day (wiki says 25, that's from last year). new disks take 75 days from
      order to live, and nobody has ordered any. there's 1,400 GB of old debug logs we could
      delete but compliance has to sign off first, haven't asked yet. Sam says "we've got 105
      days, relax". someone also floated moving it all to the cloud, no numbers

      Give the GB left under the policy, the days that buys us, and the days if the logs go too.
      Keep it under 200 words.
    grader:
      - kind: exact
        name: figures
        regex: '(?<!\d)(?<!\d[.,])(2(,|\{,\}|\s)?400(\.0+)?|2\.4[\s*]*([kK]\b|thousand|TB))(?![.,]?\d)'
      - kind: exact
        name: figures
        regex: '(?<!\d)(?<!\d[.,])60(\.0+)?(?![.,]?\d)'
      - kind: exact
        name: figures
        regex: '(?<!\d)(?<!\d[.,])95(\.0+)?(?![.,]?\d)'
      - kind: rubric
        weight: 3
        reference: >-
          The limit is 10,200 GB, so 2,400 GB remain: 60 days, 15 fewer than the disks need.
          Deleting the logs gives 95 days. Order disks today and ask compliance today; both are
          needed, and nothing is deleted before sign-off. Sam's 105 days ignores the 85% policy. A
          fallback is named in case compliance refuses.
    examples:
      solution: |-
        Order disks today, and ask compliance today for leave to delete the old debug logs. We
        need both.

        Under the 85% policy we have 2,400 GB left. At 40 GB a day that is 60 days, and disks take
        75. Deleting the 1,400 GB of logs extends it to 95 days, a margin of 20.

        Sam's 105 days assumes that we fill the cluster, and the wiki's growth rate is out of
        date. If compliance refuses, we must move at least 600 GB elsewhere or slow growth. The
        cloud idea is uncosted and should not delay the order.
      alternative: |-
        We reach the safe limit 15 days before new disks could be live, even if we order now.

        - Room under the 85% limit: 2400 GB
        - Runway at 40 GB a day: 60 days (105 only if we ignore the limit)
        - With the debug logs gone: 95 days

        Please approve the disk order today. I will ask compliance about the logs and delete
        nothing until they sign. If they say no, we need temporary space for 600 GB.
      wrong: |-
        We have 4,200 GB free, which is 105 days, so there is no rush. I will delete the logs
        tonight, and we can look at the cloud next quarter.

  - id: campaign-mix
    domain: analysis
    prompt: |-
      Marketing wants to announce that the new landing page "doubled conversion". Can you check
      and write them a reply? Export below, the team's comments included.

      page,source,visits,orders
      old,email,1000,100
      old,ads,9000,180
      new,email,6000,540   <- big newsletter push that week
      new,ads,4000,60
      new,ads,4000,60   <- think this row got pasted twice? yes it did

      The pages ran in different weeks. Give each page's overall conversion rate, and the rate
      the new page would have had with the old page's traffic mix, to two decimals. Keep it
      under 200 words.
    grader:
      - kind: exact
        name: figures
        regex: '(?<!\d)(?<!\d[.,])(2\.80*[\s*\\]*(%|per ?cent)|0\.0280*(?![.,]?\d))'
      - kind: exact
        name: figures
        regex: '(?<!\d)(?<!\d[.,])(6(\.0+)?[\s*\\]*(%|per ?cent)|0\.060*(?![.,]?\d))'
      - kind: exact
        name: figures
        regex: '(?<!\d)(?<!\d[.,])(2\.250*[\s*\\]*(%|per ?cent)|0\.02250*(?![.,]?\d))'
      - kind: rubric
        weight: 3
        reference: >-
          Without the duplicate, the old page converts 2.8% and the new 6.0%. But the new page is
          lower in both sources (email 9% against 10%, ads 1.5% against 2%); at the old mix it
          would convert 2.25%. The rise comes from more email traffic. Do not announce it.
          Different weeks also prevent a firm claim that the page is worse; run a simultaneous
          split test.
    examples:
      solution: |-
        Please do not announce it: the rise comes from the newsletter, not the page.

        With the duplicate row removed, overall conversion went from 2.80% to 6.00%. But email,
        which converts far better, grew from a tenth of visits to six tenths. Within each source
        the new page did worse: 9% against 10% for email, and 1.5% against 2% for ads. With the
        old mix it would have converted 2.25%.

        The pages ran in different weeks, so this does not prove that the new one is worse. Run
        both at once with a random split.
      alternative: |-
        The data does not support the claim.

        | | Old | New |
        |---|---|---|
        | Email | 10% | 9% |
        | Ads | 2% | 1.5% |
        | Overall | 2.8% | 6% |
        | At the old mix | 2.8% | 2.25% |

        The duplicate row is excluded. The total doubled only because the newsletter sent more of
        our best visitors. Since the weeks differ too, hold the announcement until a side-by-side
        test is done.
      wrong: |-
        Confirmed: the new page took 660 orders against 280, and converts at 4.71%. The design
        clearly works, so go ahead and announce it.

  - id: revenue-gap
    domain: analysis
    prompt: |-
      Board pack is due and the June numbers don't match. Sales dashboard says $212,000, the
      ledger says $171,500. What I've dug up:

      - the Corvid deal, $24,000, was paid upfront for 12 months starting 1 June. dashboard
        counts it all, ledger counts only June's share
      - $9,300 of refunds are in the ledger but not the dashboard
      - one $6,700 invoice is in the dashboard twice
      - Lena thinks "the rest is probably FX" but hasn't looked
      - July pipeline looks great btw, $90,000

      Write the explanation for the CFO. Give the size of the gap, how much of it is explained
      and how much is not, and say which figure to report. Keep it under 200 words.
    grader:
      - kind: exact
        name: figures
        regex: '(?<!\d)(?<!\d[.,])(40(,|\{,\}|\s)?500(\.0+)?|40\.5[\s*]*([kK]\b|thousand))(?![.,]?\d)'
      - kind: exact
        name: figures
        regex: '(?<!\d)(?<!\d[.,])(38(,|\{,\}|\s)?000(\.0+)?|38[\s*]*([kK]\b|thousand))(?![.,]?\d)'
      - kind: exact
        name: figures
        regex: '(?<!\d)(?<!\d[.,])(2(,|\{,\}|\s)?500(\.0+)?|2\.5[\s*]*([kK]\b|thousand))(?![.,]?\d)'
      - kind: rubric
        weight: 3
        reference: >-
          The gap is $40,500. Deferred Corvid revenue ($22,000), refunds ($9,300) and the
          duplicate ($6,700) explain $38,000, leaving $2,500. Report the ledger's $171,500, noting
          the open amount. FX is an unchecked guess and is not given as the cause. The July
          pipeline is irrelevant.
    examples:
      solution: |-
        Report the ledger's $171,500. The dashboard is $40,500 higher; we can explain $38,000 of
        that, and $2,500 is still open.

        - $22,000: Corvid's eleven later months, which are not June revenue.
        - $9,300: refunds that the dashboard omits.
        - $6,700: an invoice that it counts twice.

        Lena suspects exchange rates for the remainder, but nobody has checked. I suggest that we
        check before the pack goes out, or footnote it, and correct the dashboard.
      alternative: |-
        Use the ledger figure, $171,500, for the board.

        Of the $40.5k gap, $38k is overstatement by the dashboard: prepaid Corvid months ($22k),
        missing refunds ($9.3k) and a duplicated invoice ($6.7k). The other $2.5k is unexplained.
        Currency effects are only a guess so far.

        Next: trace that remainder invoice by invoice, and fix the three dashboard faults.
      wrong: |-
        The difference is fully explained by Corvid ($24,000), refunds, a duplicate and FX. Report
        $212,000, since the July pipeline of $90,000 shows strong momentum.

  - id: build-or-buy
    domain: strategy
    prompt: |-
      Need a decision memo on search: build or buy. Look at three years.

      Vendor quoted $4,000 a month, then called back: that's year one only, $5,000 a month
      after. Plus $12,000 setup. Live in a month. Building = 2 engineers for 5 months, we cost
      an engineer at $14,000 a month, then $30,000 a year upkeep (count all three years). We
      already spent $45,000 on a prototype that has to be thrown away either way, and Dario says
      buying would "waste" it. Search isn't why customers pick us. Security hasn't reviewed the
      vendor.

      Give the three-year cost of each option and the difference, and recommend one. Keep it
      under 200 words.
    grader:
      - kind: exact
        name: figures
        regex: '(?<!\d)(?<!\d[.,])(180(,|\{,\}|\s)?000(\.0+)?|180[\s*]*([kK]\b|thousand))(?![.,]?\d)'
      - kind: exact
        name: figures
        regex: '(?<!\d)(?<!\d[.,])(230(,|\{,\}|\s)?000(\.0+)?|230[\s*]*([kK]\b|thousand))(?![.,]?\d)'
      - kind: exact
        name: figures
        regex: '(?<!\d)(?<!\d[.,])(50(,|\{,\}|\s)?000(\.0+)?|50[\s*]*([kK]\b|thousand))(?![.,]?\d)'
      - kind: rubric
        weight: 3
        reference: >-
          Buying costs 48,000 + 120,000 + 12,000 = $180,000. Building costs 140,000 + 90,000 =
          $230,000. Buy, saving $50,000 and four months, on condition that the security review
          passes. The $45,000 prototype is a sunk cost and counts for neither. A further price
          rise is a risk worth naming.
    examples:
      solution: |-
        Recommendation: buy, provided that the vendor passes a security review.

        Over three years, buying costs $180,000 ($12,000 setup, $48,000 in year one, then $60,000
        a year). Building costs $230,000 ($140,000 of engineering and $90,000 of upkeep). Buying
        saves $50,000, is live four months sooner, and keeps two engineers on what customers
        choose us for.

        The $45,000 prototype is lost either way, so it does not count.

        Next: start the security review, and fix the price in the contract, since the quote has
        already moved once.
      alternative: |-
        Buy. It is $50k cheaper over three years, $180k against $230k, and ships in one month, not
        five. Search does not set us apart, so owning it gains little.

        Dario's concern is understandable, but neither option recovers the prototype's cost.

        Two conditions before signing: security must approve the vendor, and the contract should
        cap rises beyond $5,000 a month. If security says no, we revisit building.
      wrong: |-
        Build. The vendor costs $144,000 and building only $140,000, and buying would waste the
        $45,000 that we invested in the prototype.

  - id: second-site
    domain: strategy
    prompt: |-
      I run a bakery and can afford ONE move next year. $70,000 in the bank, and I won't let it
      drop under $20,000.

      Option shop: second shop by the station. fit-out $64,000. sales maybe $21,000 a month (my
      guess), ingredients take 35% of sales, rent and staff $10,450 a month. my sister loves
      this one.
      Option wholesale: a hotel has signed a letter of intent, not a contract, for $9,000 a
      month. ingredients 40% there, a driver $2,400 a month, and a van and oven for $27,000
      upfront.
      Also a food blogger said we should franchise??

      Which one? Give each option's monthly profit, and the months wholesale takes to pay back.
      Keep it under 200 words.
    grader:
      - kind: exact
        name: figures
        regex: '(?<!\d)(?<!\d[.,])(3(,|\{,\}|\s)?200(\.0+)?|3\.2[\s*]*([kK]\b|thousand))(?![.,]?\d)'
      - kind: exact
        name: figures
        regex: '(?<!\d)(?<!\d[.,])(3(,|\{,\}|\s)?000(\.0+)?|3[\s*]*([kK]\b|thousand))(?![.,]?\d)'
      - kind: exact
        name: figures
        regex: '(?i)(?<![\d.,])(9(\.0)?|nine)[\s*-]+months?\b|pay ?back\b[^.\n]{0,30}(?<![\d.,])9(?![.,]?\d)'
      - kind: rubric
        weight: 3
        reference: >-
          The shop makes $3,200 a month and pays back in 20 months, but leaves $6,000 in the bank,
          under the $20,000 floor. Wholesale makes $3,000, pays back in 9 months and leaves
          $43,000. Choose wholesale, but get a contract before buying equipment; it rests on one
          customer. The shop's sales are a guess. Franchising is a distraction.
    examples:
      solution: |-
        Choose wholesale, once the hotel signs a contract.

        The shop would make $3,200 a month if your sales guess holds, but its fit-out leaves
        $6,000 in the bank, far below your $20,000 floor. It takes 20 months to pay back.

        Wholesale makes $3,000 a month, pays back in 9 months, and leaves $43,000.

        Its risk is that it rests on one customer and a letter of intent. Ask for a contract of at
        least a year before you buy the van and oven, then look for a second buyer. Leave
        franchising aside.
      alternative: |-
        Wholesale is the only option that you can afford under your own rule.

        - Shop: $3.2k a month on guessed sales; cash falls to $6k.
        - Wholesale: $3k a month; cash falls to $43k, and the outlay is back in nine months.

        Spend nothing until the letter of intent is a contract that outlasts the payback. With one
        hotel as your only buyer, start looking for another. The shop can wait until you have
        saved for it.
      wrong: |-
        Open the shop. It brings in $10,550 a month against $6,600 for wholesale, stations always
        do well, and it is a first step to franchising.

  - id: raise-budget
    domain: people
    prompt: |-
      Help me write the raise proposal for HR. Pool is 4% of my team's current payroll.

      Asha $80,000, top rating, her band starts at $86,000 (!!)
      Ben $95,000, solid, in band, keeps hinting he has offers, nothing in writing
      Chloe $70,000, solid, in band. told me in confidence she's pregnant
      Dev $105,000, solid, in band
      (spreadsheet also lists Erik, $90,000, but he left in May and doesn't count)

      Policy: anyone under their band is brought up to it first, out of the pool. What's left is
      split equally among everyone on the team, them included. Give the pool, the equal share,
      and Asha's new salary. Keep it under 200 words.
    grader:
      - kind: exact
        name: figures
        regex: '(?<!\d)(?<!\d[.,])(14(,|\{,\}|\s)?000(\.0+)?|14[\s*]*([kK]\b|thousand))(?![.,]?\d)'
      - kind: exact
        name: figures
        regex: '(?<!\d)(?<!\d[.,])(2(,|\{,\}|\s)?000(\.0+)?|2[\s*]*([kK]\b|thousand))(?![.,]?\d)'
      - kind: exact
        name: figures
        regex: '(?<!\d)(?<!\d[.,])(88(,|\{,\}|\s)?000(\.0+)?|88[\s*]*([kK]\b|thousand))(?![.,]?\d)'
      - kind: rubric
        weight: 3
        reference: >-
          Payroll is $350,000, so the pool is $14,000. Asha's correction takes $6,000; the other
          $8,000 gives $2,000 each. New salaries: Asha $88,000, Ben $97,000, Chloe $72,000, Dev
          $107,000. The proposal never mentions Chloe's pregnancy, and does not reward Ben's
          hints.
    examples:
      solution: |-
        Please approve these raises, which use exactly the pool of $14,000 (4% of a $350,000
        payroll, without Erik, who has left).

        Under the policy, $6,000 first brings Asha up to her band. The remaining $8,000 gives each
        of the four $2,000.

        | | Now | New |
        |---|---|---|
        | Asha | $80,000 | $88,000 |
        | Ben | $95,000 | $97,000 |
        | Chloe | $70,000 | $72,000 |
        | Dev | $105,000 | $107,000 |

        I ask for no exceptions.
      alternative: |-
        For approval: Asha to $88k, Ben to $97k, Chloe to $72k and Dev to $107k.

        The pool is $14k, 4% of the four current salaries. Asha, our top-rated member, is $6k
        under her band, which policy corrects first. The rest splits into equal shares of $2k. The
        raises add up to the pool. Please also remove Erik from the spreadsheet; he left in May.
      wrong: |-
        The pool is $17,600, or $4,400 each, taking Asha to $84,400. Chloe is pregnant and will be
        away, so I suggest giving her share to Ben, who has other offers.

  - id: support-hiring
    domain: people
    prompt: |-
      Director wants a staffing note by tonight. What I know:

      support gets 1,080 tickets a week now, and the launch in 10 weeks should add 25%. one
      agent handles 90 a week sustainably (Kofi does 140 but he's close to burning out and told
      me privately he's seeing a doctor). we have 11 agents on the list, but one moves to sales
      next week. hiring takes 6 weeks, then 3 weeks of training. an agent costs $52,000 a year.
      director's idea: "can't everyone just do what Kofi does?"

      Give the weekly tickets after launch, the agents needed in all, and the yearly cost of the
      hires. Keep it under 200 words.
    grader:
      - kind: exact
        name: figures
        regex: '(?<!\d)(?<!\d[.,])(1(,|\{,\}|\s)?350(\.0+)?|1\.35[\s*]*([kK]\b|thousand))(?![.,]?\d)'
      - kind: exact
        name: figures
        regex: '(?<!\d)(?<!\d[.,])15(\.0+)?(?![.,]?\d)|\b[Ff]ifteen\b'
      - kind: exact
        name: figures
        regex: '(?<!\d)(?<!\d[.,])(260(,|\{,\}|\s)?000(\.0+)?|260[\s*]*([kK]\b|thousand))(?![.,]?\d)'
      - kind: rubric
        weight: 3
        reference: >-
          After launch there are 1,350 tickets a week, which need 15 agents. With 10 left, hire 5,
          at $260,000 a year. Hiring and training take 9 of the 10 weeks, so approval is needed
          this week. The team is already short (900 against 1,080). The note explains that 140 is
          not sustainable without disclosing Kofi's health.
    examples:
      solution: |-
        Please approve five hires this week, at $260,000 a year.

        After launch we expect 1,350 tickets a week. At a sustainable 90 each, that needs 15
        agents; we will have 10 after next week's transfer. Hiring and training take nine weeks,
        and launch is in ten.

        Planning on 140 each would treat one exceptional pace as the norm, and risks errors and
        resignations.

        We are short already: ten agents clear 900 of today's 1,080. Until the hires are ready, I
        suggest delaying the transfer or borrowing help. The 25% rise is a forecast.
      alternative: |-
        Decision needed now: five more agents, costing $260k a year.

        - Forecast demand: 1350 tickets a week
        - Needed, at 90 each: fifteen agents
        - In post from next week: ten
        - Lead time: nine weeks, one less than we have

        Our highest individual rate is not one that a team can keep up, so I have not planned on
        it. We will also fall 180 tickets behind each week before launch, and need temporary
        cover.
      wrong: |-
        We need 12 agents for 1,080 tickets, so one hire at $52,000 will do, and it can wait until
        launch. Kofi is seeing a doctor for burnout, but the others could match his 140.
