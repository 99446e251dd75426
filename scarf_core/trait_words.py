"""The words for protected traits and their values, in the languages of lenders' files."""

# ruff: noqa: RUF001
import unicodedata

from scarf_core.spelling import name_words

SEX, AGE, BIRTH, MARITAL = "sex", "age", "a date or place of birth", "marital status"
RACE, RELIGION, ORIGIN = "race or ethnicity", "religion", "national origin"
HEALTH, ORIENTATION = "disability or pregnancy", "sexual orientation"
ASSISTANCE, POSTCODE = "receipt of public assistance", "a postcode"


def plain_words(text: str) -> list[str]:
    """Without accents, which exports often drop."""
    letters = (sign for sign in unicodedata.normalize("NFKD", text) if not _is_accent(sign))
    return name_words(unicodedata.normalize("NFC", "".join(letters)))


def _is_accent(sign: str) -> bool:
    return "\u0300" <= sign <= "\u036f"


def _words(text: str) -> frozenset[str]:
    """A phrase is written with underscores, and kept as one word."""
    return frozenset("".join(plain_words(word)) for word in text.split())


def _traits(by_trait: dict[str, str]) -> dict[str, str]:
    return {word: trait for trait, text in by_trait.items() for word in _words(text)}


# These count anywhere in a word, for compounds and for languages that are written without spaces.
STEMS = _traits(
    {
        SEX: "gender geschlecht geslacht cinsiyet kelamin sukupuoli pohlaví 性别 性別 성별",
        BIRTH: "birth nacimiento nascimento naissance nascita geburt geboorte urodzenia рождения "
        "出生 生年 生日 생년",
        MARITAL: "marital familienstand zivilstand civilstand sivilstand perkawinan pernikahan "
        "婚姻 婚否 既婚 配偶者 결혼 혼인",
        RACE: "ethnic ethnie etnicidad etniciteit 民族 种族 種族 人種 인종",
        RELIGION: "religi konfession wyznanie религия вероисповедание 宗教 종교",
        ORIGIN: "nationalit nacionalidad nazionalit citizenship staatsangeh staatsbürger "
        "ciudadanía cidadania cittadinanza obywatelstwo narodowość гражданство национальность "
        "kewarganegaraan 国籍 國籍 籍贯 국적",
        HEALTH: "disabilit discapacidad handicap behinderung pregnan schwanger инвалид 残疾",
        POSTCODE: "postcode zipcode postleitzahl postnummer 邮编 邮政编码 郵便番号 우편번호",
    }
)
AGE_STEMS = _words("年龄 年齡 年齢 연령")
AGES = _words(
    "age aged years_old edad idade età alter lebensalter leeftijd wiek věk ålder ikä yaş usia "
    "umur tuổi vârsta возраст вік 나이 العمر"
)
# These count as whole words.
NAMES = _traits(
    {
        SEX: "sex gndr sexo sexe sesso género płeć kön kjønn køn пол стать giới_tính الجنس "
        "salutation anrede civilité",
        BIRTH: "dob yob born fecha_nac data_nasc dt_nasc doğum lahir",
        MARITAL: "marriage mar_status marstat civil_status family_status estado_civil "
        "est_civil edo_civil état_civil stato_civile situation_familiale situation_matrimoniale "
        "burgerlijke_staat stan_cywilny medeni семейное_положение hôn_nhân الحالة_الاجتماعية",
        RACE: "race raza raça razza rasse etnia caste tribe skin_color skin_colour раса",
        RELIGION: "agama الديانة",
        ORIGIN: "citizen national_origin country_of_origin origin_country native_country "
        "país_de_origen país_origen país_de_origem pays_origine herkunftsland mother_tongue "
        "native_language immigrant immigration foreigner foreign_worker foreign_national "
        "extranjero estrangeiro ausländer gastarbeiter uyruk الجنسية",
        HEALTH: "embarazo embarazada gravidez grossesse deficiência maternity",
        ORIENTATION: "sexual sexuality lgbt lgbtq",
        ASSISTANCE: "public_assistance",
        POSTCODE: "zip postal post_code pin_code plz cep kod_pocztowy почтовый_индекс kode_pos "
        "posta_kodu census_tract",
    }
)
# A trait's values, as a column's categories or in the names of one-hot columns.
VALUES = _traits(
    {
        SEX: "male female woman women mr mrs miss hombre mujer masculino femenino feminino homem "
        "mulher homme femme masculin féminin männlich weiblich herr frau maschio femmina uomo "
        "donna vrouw kobieta mężczyzna erkek kadın pria wanita perempuan laki_laki мужской женский "
        "муж жен 男 女 男性 女性 남성 여성 ذكر أنثى",
        MARITAL: "married unmarried divorced widow widowed widower cohabiting husband wife casado "
        "casada soltero soltera solteiro solteira divorciado divorciada viudo viuda viúvo viúva "
        "marié mariée célibataire divorcé veuf veuve verheiratet ledig geschieden verwitwet "
        "coniugato sposato celibe nubile divorziato vedovo gehuwd ongehuwd gescheiden evli bekar "
        "menikah женат замужем холост разведен 已婚 未婚 既婚 离异 离婚 丧偶",
        RACE: "hispanic latino latina caucasian asian african_american american_indian "
        "native_american pacific_islander aboriginal indigenous indígena mestizo pardo parda "
        "afrodescendiente maori nonwhite multiracial",
        RELIGION: "christian catholic protestant muslim islam jewish hindu buddhist sikh atheist "
        "católico católica evangélico evangélica musulmán catholique musulman katholisch "
        "evangelisch kristen katolik",
        ORIENTATION: "heterosexual homosexual bisexual gay lesbian",
    }
)
# Values with everyday meanings too, as in white_collar and single_payment.
AMBIGUOUS_VALUES = _traits(
    {
        SEX: "man men mann ms",
        MARITAL: "single separated separado separada",
        RACE: "white black african indian chinese malay coloured minority blanco blanca negro "
        "negra branco branca preto preta mixed",
        ORIGIN: "foreign",
        HEALTH: "disabled",
    }
)
PERSONS = _words(
    "applicant app appl borrower customer cust client cliente person holder owner co coapplicant "
    "spouse worker member user kunde kunden solicitante titular emprunteur"
)
FILLERS = PERSONS | _words(
    "is flag flg ind indicator dummy yn code cd status type years yrs in_years y yes"
)
# What else has an age.
THINGS = _words(
    "account accounts acct acc loan credit file trade trades tradeline tr tl line card bureau "
    "history newest vehicle car auto property building house home business "
    "company firm asset equipment collateral device email phone domain address job employment "
    "relationship debt invoice arrears cuenta crédito vehículo empresa conta veículo imóvel compte "
    "véhicule konto fahrzeug mortgage revolving rev instalment installment delinq delinquency "
    "inquiry inq enquiry default bankruptcy collection derog"
)
BANDS = _words("band group grp bucket range bracket class cat category bin woe squared sq faixa")
# A column so named is about the loan, as in purpose_marriage and disability_insurance.
PRODUCTS = _words("purpose insurance")
# A column so named says how well a detail checked out or how long it has held, and not what it is.
CHECKS = _words(
    "match matches mismatch verified verification valid confirmed months_at years_at time_at"
)
# Here white and black are paint or lists, and M and F are monthly and fortnightly.
LOOKALIKES = _words("color colour paint list card tier frequency freq period cycle schedule rate")
NO_ANSWERS = _words("other others unknown xna undisclosed x u o n")
