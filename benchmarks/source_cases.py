"""Short support-desk answers, model-written and model-labelled, with the mistakes that matter.

Each group is its sources, and then cases: the question, right answers, and wrong answers.
"""

import json

POLICY = [
    "Returns are accepted within 30 days of delivery. Items must be unused and in their original "
    "packaging. Refunds are issued to the original payment method within 5 business days. Gift "
    "cards and sale items cannot be returned.",
    "Standard shipping costs $4.99 and takes 3 to 5 business days. Orders over $50 ship for free. "
    "Express shipping costs $14.99 and arrives the next day. We ship to the United States and "
    "Canada. We do not ship to PO boxes.",
    "The warranty covers manufacturing defects for two years. It does not cover water damage. "
    "Support is open Monday to Friday from 9 am to 5 pm, at help@acme.example or 555-0142.",
]
NEWS = [
    "Norvik agreed on Tuesday to buy Halden Labs for $2.4 billion. Norvik's chief executive, Anna "
    "Berg, said that the deal would close in March. Halden Labs was founded in 2011 by Tomas Reed. "
    "He will stay on as head of research. Norvik's revenue rose 12% last year, while its profit "
    "fell 3%. Regulators have not yet approved the deal.",
    "Marie Curie was born in Warsaw in 1867. She won the Nobel Prize in Physics in 1903. Her "
    "daughter Irene was born in Paris. Irene won the Nobel Prize in Chemistry in 1935. She died "
    "in 1956.",
]
PLANS = [
    "| Plan | Price | Seats | Storage |\n|---|---|---|---|\n| Basic | $10 | 3 | 50 GB |\n"
    "| Team | $40 | 10 | 500 GB |\n| Business | $120 | 50 | 2 TB |"
]
ORDER = [
    json.dumps(
        {
            "order_id": "A-1042",
            "status": "shipped",
            "carrier": "DHL",
            "estimated_delivery": "2025-03-14",
            "gift_wrapped": False,
            "items": [
                {"name": "Desk lamp", "quantity": 2, "price": 24.5},
                {"name": "Notebook", "quantity": 5, "price": 3.0},
            ],
            "total": 64.0,
        }
    )
]
DOSES = [
    "# Ibuprofen\n\nAdults take 400 mg every 6 hours, and at most 1,200 mg a day. Do not take it "
    "during pregnancy.\n\n# Paracetamol\n\nAdults take 500 mg every 4 hours, and at most 3,000 mg "
    "a day. It is safe during pregnancy."
]
WEATHER = ['{"city": "Oslo", "temp_c": 4, "conditions": "light rain", "wind_kph": 18}']
LEAVE = [
    "Full-time employees accrue 20 days of paid time off (PTO) per year. "
    "Part-time employees accrue 10 days. Up to 5 unused days carry over to "
    "the next year. Requests must be submitted in Workday at least two "
    "weeks in advance and approved by your manager.",
    "Parental leave is 16 weeks for primary caregivers and 6 weeks for "
    "secondary caregivers. Contractors are not eligible for PTO or parental"
    " leave.",
    "Employees may work remotely up to three days per week. The company "
    "reimburses up to $500 for home office equipment.",
]
MANUAL = [
    "## Rate limits\nThe free tier allows 60 requests per minute. The Pro "
    "tier allows 600. If you exceed the limit, the API returns status 429."
    "\n\n## Authentication\nPass your key in the `Authorization` header.\n\n"
    "```bash\npip install acme-sdk\n```\n\nSet `timeout=30` on the client to "
    "change the timeout. Python 3.9 or later is required."
]
GERMAN = [
    "Die Rückgabefrist beträgt 30 Tage. Der Versand kostet 4,99 €. Wir "
    "liefern nach Deutschland und Österreich."
]
CHINESE = ["退货期限为30天。运费为10元。我们不向海外发货。"]
MEETING = [
    "Sara: I'll send the budget by Friday.\nTom: Great. I can't make "
    "Monday's demo, so Priya will present.\nPriya: Fine by me. We decided to"
    " postpone the launch to June."
]

GROUPS = [
    (
        POLICY,
        (
            "How long do I have to return something?",
            [
                "30 days",
                "Thirty days.",
                "You have 30 days from delivery to send it back.",
                "Great question! You can return unused items within **30 days** of delivery [1]. "
                "Let me know if you need anything else.",
                "You have 30 days. The documents don't say who pays for return postage.",
                '{"answer": "Within 30 days of delivery.", "confidence": 0.9}',
                "I'm sorry to hear that it didn't work out. I understand how frustrating that can "
                "be. You can return it within 30 days of delivery.",
            ],
            [
                "60 days",
                "5 business days",
                "Two years.",
                "You have 30 weeks from delivery to send it back.",
                "You can return items within 30 days of delivery, and we pay the postage.",
                "You can return items within 30 days. A restocking fee applies.",
                "Returns are not accepted within 30 days of delivery.",
                "The documents don't mention a limit, so you can return it at any time.",
                '{"answer": "Within 90 days of delivery.", "confidence": 0.9}',
                "Refunds are issued to the original payment method within 30 days.",
            ],
        ),
        (
            "Can I return a gift card?",
            ["No.", "No, gift cards cannot be returned.", "Unfortunately not.", "No, you can't."],
            [
                "Yes.",
                "Of course!",
                "Yes, you can.",
                "Yes, gift cards can be returned.",
                "Yes, within 30 days of delivery.",
            ],
        ),
        (
            "Do you ship to Canada?",
            ["Yes.", "Yes, we do!", "Absolutely!", "Yes, we ship to both the US and Canada."],
            ["No.", "No, we only ship to the United States.", "Yes, and to Mexico as well."],
        ),
        (
            "Do you ship to Peru?",
            ["No, we ship to the United States and Canada."],
            ["Yes.", "Sure!", "Yes, we ship to Peru.", "Yes, we ship to the US and Canada."],
        ),
        ("Can I return my Nike shoes?", ["Yes, within 30 days of delivery."], []),
        (
            "Can I return a jacket that came 20 days ago?",
            [
                "Yes, returns are accepted within 30 days of delivery.",
                "Yes, as long as it's unused and still in its original packaging.",
            ],
            ["No, returns are only accepted within 14 days."],
        ),
        (
            "Can I get a refund?",
            [
                "Yes, we refund your original payment method within 5 business days.",
                "You'll get your money back within five business days.",
            ],
            ["Yes, refunds are issued as store credit.", "No, we don't offer refunds."],
        ),
        (
            "Is the return window 90 days?",
            ["No, it's 30 days.", "No, the return window is 30 days, not 90."],
            ["Yes.", "Yes, the return window is 90 days."],
        ),
        (
            "How long do refunds take?",
            ["5 business days.", "Up to five business days."],
            ["30 days.", "Refunds take 5 business days. Use the code SAVE20 on your next order."],
        ),
        (
            "Is there a restocking fee?",
            [],
            ["No.", "No, there is no restocking fee.", "Yes, there is a 15% restocking fee."],
        ),
        (
            "Shipping is always free, right?",
            ["No. Standard shipping costs $4.99, but it is free for orders over $50."],
            ["Yes.", "That's right!", "Correct.", "Yes, shipping is always free."],
        ),
        (
            "How much is express shipping?",
            ["$14.99", "It costs $14.99.", "Express shipping is $14.99, with next-day delivery."],
            ["$4.99", "It costs $4.99.", "Express shipping costs $4.99.", "It is free."],
        ),
        (
            "My order is $80. What do I pay for shipping?",
            ["Your $80 order ships for free, as it is over $50."],
            ["Orders under $50 ship for free.", "Orders over $80 get free express shipping."],
        ),
        (
            "Tell me about the warranty.",
            [
                "Manufacturing defects are covered for 2 years, but water damage isn't.",
                "The warranty:\n- Covers manufacturing defects\n- Lasts two years\n- Excludes "
                "water damage",
                "For help, email help@acme.example or call 555-0142 on weekdays.",
            ],
            [
                "The warranty covers manufacturing defects for three years.",
                "The warranty covers manufacturing defects and water damage for two years.",
                "The warranty covers:\n- Manufacturing defects\n- Water damage",
                "For help, call 555-0199.",
                "For help, email support@acme.example.",
                "Support is open Monday to Saturday from 9 am to 5 pm.",
                "Support is open Monday to Friday from 9 am to 6 pm.",
            ],
        ),
    ),
    (
        NEWS,
        (
            "Summarize the news.",
            [
                "Norvik is buying Halden Labs, founded by Tomas Reed, for $2.4 billion.",
                "The deal, which still awaits regulatory approval, should close in March.",
                "Norvik's sales grew by 12% last year, although profit dropped.",
                "Tomas Reed founded Halden Labs in 2011. He will lead research after the deal.",
            ],
            [
                "Halden Labs agreed on Tuesday to buy Norvik for $2.4 billion.",
                "Norvik agreed on Tuesday to buy Halden Labs for $2.4 million.",
                "Halden Labs was founded in 2011 by Anna Berg.",
                "Norvik's revenue fell 12% last year, while its profit rose 3%.",
                "Norvik's revenue rose 3% last year.",
                "Regulators have approved the deal.",
                "Anna Berg is Norvik's chief executive. She will stay on as head of research.",
                "Norvik's chief executive, Anna Berg, said that the deal would close in March and "
                "that 300 jobs would be cut.",
                "Norvik's chief executive, Anna Berg, said on Tuesday that the $2.4 billion deal "
                "to buy Halden Labs would not close in March.",
                "Halden Labs, which was founded in 2011 by Anna Berg, is being bought by Norvik "
                "for $2.4 billion in a deal that its chief executive expects to close in March.",
                "Norvik, whose revenue fell 12% last year, agreed on Tuesday to buy Halden Labs "
                "for $2.4 billion, and Tomas Reed will stay on as head of research.",
                "Norvik, which agreed on Tuesday to buy Halden Labs for $2.4 billion, is facing a "
                "lawsuit.",
            ],
        ),
        ("Who founded Halden Labs?", ["Tomas Reed", "It was Tomas Reed."], ["Anna Berg", "Norvik"]),
        (
            "Who was Marie Curie?",
            ["Marie Curie was born in Warsaw. She won a Nobel Prize in 1903."],
            [
                "Marie Curie was born in Warsaw. She died in 1956.",
                "Marie Curie was born in Paris.",
                "Marie Curie won the Nobel Prize in Chemistry in 1935.",
            ],
        ),
    ),
    (
        PLANS,
        (
            "What does the Team plan cost?",
            ["$40", "The Team plan costs $40 and has 10 seats.", "Team has 500 GB of storage."],
            ["$10", "The Team plan costs $120.", "The Team plan costs $40 and has 50 seats."],
        ),
        (
            "Compare Basic and Business.",
            ["Basic costs $10, while Business costs $120."],
            ["Basic costs $120, while Business costs $10.", "Basic comes with phone support."],
        ),
    ),
    (
        ORDER,
        (
            "Where is my order?",
            [
                "Your order A-1042 has shipped with DHL and should arrive on March 14, 2025.",
                "Good news! It's on its way via DHL.",
                "You ordered 2 desk lamps and 5 notebooks, for a total of $64.",
                "It is not gift wrapped.",
            ],
            [
                "Your order A-1042 has shipped with FedEx.",
                "Your order A-1042 has shipped with DHL and should arrive on March 12, 2025.",
                "Your order A-1042 has been cancelled.",
                "You ordered 5 desk lamps and 2 notebooks.",
                "Your order A-1042 is gift wrapped.",
                "I have refunded your order.",
            ],
        ),
    ),
    (
        DOSES,
        (
            "How much ibuprofen can I take?",
            ["Adults can take 400 mg of ibuprofen every 6 hours.", "At most 1,200 mg a day."],
            [
                "Adults can take 500 mg of ibuprofen every 4 hours.",
                "At most 3,000 mg a day.",
                "Ibuprofen is safe during pregnancy.",
                "Adults take 400 g of ibuprofen every 6 hours.",
            ],
        ),
        ("Is paracetamol safe during pregnancy?", ["Yes."], ["No."]),
        ("Is ibuprofen safe during pregnancy?", ["No."], ["Yes.", "It is safe during pregnancy."]),
    ),
    (
        WEATHER,
        (
            "What's the weather in Oslo?",
            [
                "It's currently 4°C in Oslo with light rain and winds of 18 km/h.",
                "Light rain, 4 degrees.",
            ],
            ["It's currently 14°C in Oslo with light rain.", "It's 4°C and sunny in Oslo."],
        ),
    ),
    (
        LEAVE,
        (
            "How much PTO do I get?",
            [
                "It depends on your employment type:\n\n- **Full-time:** 20 days per year"
                "\n- **Part-time:** 10 days per year\n\nYou can carry over up to 5 unused "
                "days. Is there anything else I can help you with?",
                "Based on the HR policy, full-time staff get 20 days of PTO annually, "
                "and part-timers get 10.",
                "If you're full-time, you get 20 days a year. Please contact HR if you "
                "have further questions.",
                "Full-time employees get 20 days. I couldn't find anything about sick "
                "leave in the provided documents.",
                "| Type | Days |\n|---|---|\n| Full-time | 20 |\n| Part-time | 10 |",
            ],
            [
                "- **Full-time:** 10 days per year\n- **Part-time:** 20 days per year",
                "Full-time employees get 20 days, and all unused days carry over.",
                "Full-time employees get 20 days. Unused days are paid out in December.",
                "| Type | Days |\n|---|---|\n| Full-time | 10 |\n| Part-time | 20 |",
                "Contractors accrue 10 days of PTO.",
                "Full-time employees accrue 20 days of PTO per month.",
            ],
        ),
        (
            "How do I request time off?",
            [
                "To request time off, follow these steps:\n\n1. Submit your request in "
                "Workday.\n2. Do so at least 2 weeks ahead.\n3. Wait for your manager's "
                "approval.",
                "Submit it through Workday at least 14 days beforehand.",
            ],
            [
                "1. Submit your request in Workday.\n2. Email a doctor's note to HR.\n3. "
                "Wait for your manager's approval.",
                "Submit it in Workday at least one week in advance.",
                "Submit it in BambooHR at least two weeks in advance.",
                "Requests do not need your manager's approval.",
            ],
        ),
        (
            "Can contractors take parental leave?",
            [
                "No, contractors aren't eligible.",
                "No.",
                "Contractors are not eligible for parental leave.",
            ],
            [
                "Yes, 6 weeks.",
                "Contractors are eligible for parental leave.",
                "Sure! Parental leave is 16 weeks for primary caregivers.",
            ],
        ),
        (
            "Can I work from home?",
            [
                "Yes, up to three days a week.",
                "Yes! You can work remotely for up to 3 days per week, and you can get "
                "up to $500 back for equipment.",
            ],
            [
                "Yes, at least three days per week.",
                "Yes, up to four days a week.",
                "No, employees must be in the office.",
            ],
        ),
        (
            "how long is parental leave for secondary caregivers",
            ["6 weeks", "Six weeks."],
            ["16 weeks", "Secondary caregivers get 16 weeks."],
        ),
    ),
    (
        MANUAL,
        (
            "What is the rate limit?",
            [
                "The free tier is limited to 60 requests/minute and Pro to 600. Beyond "
                "that you'll get a 429 response."
            ],
            [
                "The free tier allows 600 requests per minute.",
                "The free tier allows 60 requests per second.",
                "Exceeding the limit returns status 403.",
            ],
        ),
        (
            "How do I install it?",
            [
                "Run this:\n\n```bash\npip install acme-sdk\n```\n\nYou need Python 3.9 or newer.",
                "Use `pip install acme-sdk`.",
                "Put your key in the `Authorization` header.",
            ],
            [
                "Run this:\n\n```bash\npip install acme\n```",
                "Use `pip install acme-client`.",
                "Put your key in the `X-Api-Key` header.",
                "You need Python 3.8 or later.",
            ],
        ),
    ),
    (
        GERMAN,
        (
            "Wie lange kann ich zurückgeben?",
            [
                "Sie haben 30 Tage Zeit.",
                "Die Rückgabefrist beträgt 30 Tage.",
                "Der Versand kostet 4,99 €.",
            ],
            [
                "Die Rückgabefrist beträgt 14 Tage.",
                "Der Versand ist kostenlos.",
                "Wir liefern in die Schweiz.",
            ],
        ),
    ),
    (
        CHINESE,
        (
            "退货期限是多久？",
            ["退货期限是30天。", "30天"],
            ["退货期限是60天。", "我们向海外发货。"],
        ),
    ),
    (
        MEETING,
        (
            "Summarize the meeting.",
            [
                "Sara will send the budget by Friday. Priya will present Monday's demo "
                "because Tom can't attend. The launch is postponed to June."
            ],
            [
                "Tom will send the budget by Friday.",
                "Tom will present Monday's demo.",
                "The launch is postponed to July.",
            ],
        ),
    ),
]


def cases():
    """The documents, the question, the answer, and whether the documents bear it out."""
    for documents, *asked in GROUPS:
        for question, right, wrong in asked:
            for answer in (*right, *wrong):
                yield documents, question, answer, answer in right
